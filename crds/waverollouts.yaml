# Generated from src/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: waverollouts.wavegate.io
spec:
  group: wavegate.io
  names:
    kind: WaveRollout
    plural: waverollouts
    singular: waverollout
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.gate
      name: Gate
      type: string
    - jsonPath: .spec.number
      name: Rollout
      type: integer
    - jsonPath: .spec.part
      name: Part
      priority: 1
      type: integer
    - jsonPath: .spec.rollout.phase
      name: Phase
      type: string
    - jsonPath: .spec.rollout.summary
      name: Revision
      type: string
    - jsonPath: .spec.rollout.applications
      name: Applications
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "A WaveRollout records one rollout of a WaveGate: what it changed, when, who took part, and how it ended."
        properties:
          spec:
            description: >-
              One rollout of a gate, or a further part of a large one. Only the controller
              writes it.
            properties:
              gate:
                description: The gate's name.
                type: string
              number:
                description: Counts the gate's rollouts, from 1.
                format: int64
                type: integer
              part:
                description: Counts the objects of this rollout, from 1.
                format: int64
                type: integer
              rollout:
                description: The rollout as a whole. Only part 1 has it.
                nullable: true
                properties:
                  applications:
                    description: How many Applications it changes.
                    format: int64
                    type: integer
                  clocks:
                    description: >-
                      The clocks and approvals of the gate's waves, up to 200. Only the gate's newest
                      rollout has them.
                    items:
                      description: The clocks of a wave, or of one Application that has its own.
                      properties:
                        approvedBy:
                          description: Who approved it.
                          nullable: true
                          type: string
                        approvedToken:
                          description: The token that was approved.
                          nullable: true
                          type: string
                        earlierApprovals:
                          description: How many earlier approvals were for other targets.
                          format: int32
                          type: integer
                        emptiedIn:
                          description: >-
                            The gate's generation when the wave was complete and members began to leave it.
                            While that lasts, what it lacks was deleted.
                          format: int64
                          nullable: true
                          type: integer
                        healthyAt:
                          description: When it first turned Healthy after that.
                          format: date-time
                          nullable: true
                          type: string
                        healthySince:
                          description: When the present soak began.
                          format: date-time
                          nullable: true
                          type: string
                        name:
                          description: The wave's name. An Application's clocks have none.
                          type: string
                        passedAt:
                          description: When it had also soaked.
                          format: date-time
                          nullable: true
                          type: string
                        pausedAt:
                          description: Since when the timeout's clock stands still.
                          format: date-time
                          nullable: true
                          type: string
                        releasedAt:
                          description: When its first sync at the present targets started.
                          format: date-time
                          nullable: true
                          type: string
                        restarts:
                          description: How often a newer change restarted it before it was Healthy.
                          format: int32
                          type: integer
                        soakRestarts:
                          description: How often in a row its soak has given way to a newer change.
                          format: int32
                          type: integer
                        soakedThrough:
                          description: The time of the newest sync that has soaked.
                          format: date-time
                          nullable: true
                          type: string
                        timedSince:
                          description: When the timeout's clock started, moved forward by the time that did not count.
                          format: date-time
                          nullable: true
                          type: string
                        trial:
                          description: The wave's checks on its present targets.
                          nullable: true
                          properties:
                            applications:
                              description: >-
                                A digest of the names of those Applications. A check that failed runs again
                                when it changes.
                              nullable: true
                              type: string
                            beganAt:
                              description: When the wave was first Healthy on those targets.
                              format: date-time
                              nullable: true
                              type: string
                            checks:
                              default: []
                              description: The progress of each check.
                              items:
                                properties:
                                  askedAt:
                                    description: When it was last asked for.
                                    format: date-time
                                    nullable: true
                                    type: string
                                  failures:
                                    default: 0
                                    description: How many of them were out of bounds.
                                    format: int64
                                    type: integer
                                  samples:
                                    default: 0
                                    description: How many samples had a value.
                                    format: int64
                                    type: integer
                                  spec:
                                    default: ""
                                    description: A digest of the check's spec. An edit starts it anew.
                                    type: string
                                  status:
                                    default:
                                      name: ""
                                      phase: Waiting
                                    description: Where it stands.
                                    properties:
                                      decidedAt:
                                        description: When it passed or failed.
                                        format: date-time
                                        nullable: true
                                        type: string
                                      job:
                                        description: Its Job, as namespace/name.
                                        nullable: true
                                        type: string
                                      message:
                                        description: >-
                                          The query with its last value and its limit, or the Job and how it ended, or
                                          why there is no answer.
                                        type: string
                                      name:
                                        description: The check's name.
                                        type: string
                                      phase:
                                        description: Waiting, Running, Unanswered, Invalid, Passed, Failed or Skipped.
                                        enum:
                                        - Waiting
                                        - Running
                                        - Unanswered
                                        - Invalid
                                        - Passed
                                        - Failed
                                        - Skipped
                                        type: string
                                    required:
                                    - name
                                    - phase
                                    type: object
                                  withinBounds:
                                    default: false
                                    description: The last sample was within bounds.
                                    type: boolean
                                type: object
                              type: array
                            deployedAt:
                              description: >-
                                When, as of that time, one of the wave's Applications or of those below had
                                last been synced.
                              format: date-time
                              nullable: true
                              type: string
                            over:
                              default: false
                              description: Every check has passed, or the wave was skipped.
                              type: boolean
                            restarts:
                              default: 0
                              description: How often a newer change has restarted the checks.
                              format: int32
                              type: integer
                            token:
                              default: ""
                              description: It changes with the targets, and with each retry. The Jobs are named after it.
                              type: string
                          type: object
                      type: object
                    type: array
                  finishedAt:
                    description: When it ended. A rollback ends when its hold does.
                    format: date-time
                    nullable: true
                    type: string
                  handled:
                    description: The last request of each kind that the controller acted on.
                    properties:
                      approve:
                        description: The value of wavegate.io/approve, cut to 256 characters.
                        nullable: true
                        type: string
                      retry:
                        description: The value of wavegate.io/retry, cut likewise.
                        nullable: true
                        type: string
                      skip:
                        description: The value of wavegate.io/skip, cut likewise.
                        nullable: true
                        type: string
                    type: object
                  interventions:
                    description: The last 50 things that people did, until the next rollout began.
                    items:
                      description: Something that a person did, or a deletion that the gate confirmed.
                      properties:
                        action:
                          description: Approved, Skipped, Retried, Forced, ManualSync or Deleted.
                          enum:
                          - Approved
                          - Skipped
                          - Retried
                          - Forced
                          - ManualSync
                          - Deleted
                          type: string
                        at:
                          description: When.
                          format: date-time
                          type: string
                        by:
                          description: Who, if that is known.
                          nullable: true
                          type: string
                        detail:
                          description: The revisions that were approved, or the reason that was given.
                          nullable: true
                          type: string
                        subject:
                          description: The wave, or the Application as namespace/name.
                          nullable: true
                          type: string
                      required:
                      - action
                      - at
                      type: object
                    type: array
                  notifications:
                    description: >-
                      The messages that the gate's status did not have yet when this was written, so
                      that no crash loses them.
                    items:
                      description: One message.
                      properties:
                        application:
                          description: The Application, as namespace/name.
                          nullable: true
                          type: string
                        cause:
                          description: For a stall or a rollback, its cause in one word.
                          nullable: true
                          type: string
                        command:
                          description: The command that helps.
                          type: string
                        id:
                          description: It is the same in each delivery of this message.
                          type: string
                        message:
                          description: What happened, in words.
                          type: string
                        number:
                          description: Counts the gate's messages, from 1.
                          format: int64
                          type: integer
                        reason:
                          description: The reason of the Event.
                          type: string
                        revisions:
                          description: Up to five of the commits or chart versions that it is about.
                          items:
                            type: string
                          type: array
                        rollout:
                          description: The number of the rollout.
                          format: int64
                          nullable: true
                          type: integer
                        time:
                          description: When it happened.
                          format: date-time
                          type: string
                        token:
                          description: For ApprovalNeeded, the approval's token.
                          nullable: true
                          type: string
                        wave:
                          description: The wave.
                          nullable: true
                          type: string
                      required:
                      - command
                      - id
                      - message
                      - number
                      - reason
                      - time
                      type: object
                    type: array
                  parts:
                    description: How many objects hold it.
                    format: int64
                    type: integer
                  phase:
                    description: >-
                      Releasing, Pruning, RollingBack, RolledBack, RollbackFailed, Succeeded, or
                      Replaced by a retry.
                    enum:
                    - Releasing
                    - Pruning
                    - RollingBack
                    - RolledBack
                    - RollbackFailed
                    - Succeeded
                    - Replaced
                    type: string
                  revisions:
                    description: The newest 20 revisions that its tasks have had as targets, oldest first.
                    items:
                      type: string
                    type: array
                  rollback:
                    description: Why it was rolled back, and the Git state that is held.
                    nullable: true
                    properties:
                      application:
                        description: The Application that failed, as namespace/name, if it was one.
                        nullable: true
                        type: string
                      cause:
                        description: How it failed.
                        type: string
                      delivered_specs:
                        description: >-
                          A digest of the specs of the returned members whose parent was delivering when
                          the hold began.
                        nullable: true
                        type: string
                      heads:
                        description: >-
                          Digests of the repositories and refs that those revisions came from. A member
                          whose parent is a member ends the hold only with a new revision of one of these.
                        items:
                          type: string
                        type: array
                      kept:
                        description: >-
                          Up to 20 dependencies that are not returned, as namespace/name, since another
                          branch has built on them.
                        items:
                          type: string
                        type: array
                      parents:
                        description: >-
                          Digests of the names of the parents that were still delivering the failed
                          commit's specs. Those specs end no hold.
                        items:
                          type: string
                        type: array
                      reason:
                        description: That cause, in one word.
                        nullable: true
                        type: string
                      revisions:
                        description: >-
                          Digests of the revisions that the members showed. Any other ends the hold. When
                          they are too many to list, specs covers them.
                        items:
                          type: string
                        type: array
                      specs:
                        description: >-
                          A digest of the specs of the members that are tied to the failure, but for
                          those that a member delivers. A change to it ends the hold.
                        type: string
                      specsAlone:
                        description: That digest without the revisions, where it covers them.
                        nullable: true
                        type: string
                      wave:
                        description: The wave that failed.
                        type: string
                    required:
                    - cause
                    - specs
                    - wave
                    type: object
                  skipped:
                    description: The waves and Applications that it may skip.
                    items:
                      type: string
                    type: array
                  startedAt:
                    description: When it began.
                    format: date-time
                    type: string
                  summary:
                    description: Its tasks' present revisions, in short.
                    type: string
                  token:
                    description: The token that the gate's status shows for it.
                    type: string
                  unfinished:
                    description: >-
                      The numbers of the gate's older rollouts that have not finished. Only the
                      newest has them.
                    items:
                      format: int64
                      type: integer
                    type: array
                  waves:
                    description: When its waves were released and when they passed, up to 200.
                    items:
                      description: One wave's way through a rollout.
                      properties:
                        approvedBy:
                          description: Who approved it last.
                          nullable: true
                          type: string
                        checks:
                          description: The last verdict of each of its checks.
                          items:
                            description: Where one check stands.
                            properties:
                              decidedAt:
                                description: When it passed or failed.
                                format: date-time
                                nullable: true
                                type: string
                              job:
                                description: Its Job, as namespace/name.
                                nullable: true
                                type: string
                              message:
                                description: >-
                                  The query with its last value and its limit, or the Job and how it ended, or
                                  why there is no answer.
                                type: string
                              name:
                                description: The check's name.
                                type: string
                              phase:
                                description: Waiting, Running, Unanswered, Invalid, Passed, Failed or Skipped.
                                enum:
                                - Waiting
                                - Running
                                - Unanswered
                                - Invalid
                                - Passed
                                - Failed
                                - Skipped
                                type: string
                            required:
                            - name
                            - phase
                            type: object
                          type: array
                        healthyAt:
                          description: When it first turned Healthy after that.
                          format: date-time
                          nullable: true
                          type: string
                        name:
                          description: The wave's name.
                          type: string
                        passedAt:
                          description: When it had also soaked.
                          format: date-time
                          nullable: true
                          type: string
                        releasedAt:
                          description: When its first sync at the last targets started.
                          format: date-time
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                required:
                - applications
                - parts
                - phase
                - startedAt
                - token
                type: object
              tasks:
                description: >-
                  The Applications that the rollout changes, and those of which something else
                  has to be remembered.
                items:
                  description: >-
                    What a rollout does to one Application. No sync takes a source or a revision
                    from here.
                  properties:
                    application:
                      description: The Application, as namespace/name.
                      type: string
                    baseline:
                      description: The id of the entry in the Application's history that a rollback returns it to.
                      format: int64
                      nullable: true
                      type: integer
                    clocks:
                      description: Its own clocks, where its wave has dependencies.
                      nullable: true
                      properties:
                        approvedBy:
                          description: Who approved it.
                          nullable: true
                          type: string
                        approvedToken:
                          description: The token that was approved.
                          nullable: true
                          type: string
                        earlierApprovals:
                          description: How many earlier approvals were for other targets.
                          format: int32
                          type: integer
                        emptiedIn:
                          description: >-
                            The gate's generation when the wave was complete and members began to leave it.
                            While that lasts, what it lacks was deleted.
                          format: int64
                          nullable: true
                          type: integer
                        healthyAt:
                          description: When it first turned Healthy after that.
                          format: date-time
                          nullable: true
                          type: string
                        healthySince:
                          description: When the present soak began.
                          format: date-time
                          nullable: true
                          type: string
                        name:
                          description: The wave's name. An Application's clocks have none.
                          type: string
                        passedAt:
                          description: When it had also soaked.
                          format: date-time
                          nullable: true
                          type: string
                        pausedAt:
                          description: Since when the timeout's clock stands still.
                          format: date-time
                          nullable: true
                          type: string
                        releasedAt:
                          description: When its first sync at the present targets started.
                          format: date-time
                          nullable: true
                          type: string
                        restarts:
                          description: How often a newer change restarted it before it was Healthy.
                          format: int32
                          type: integer
                        soakRestarts:
                          description: How often in a row its soak has given way to a newer change.
                          format: int32
                          type: integer
                        soakedThrough:
                          description: The time of the newest sync that has soaked.
                          format: date-time
                          nullable: true
                          type: string
                        timedSince:
                          description: When the timeout's clock started, moved forward by the time that did not count.
                          format: date-time
                          nullable: true
                          type: string
                        trial:
                          description: The wave's checks on its present targets.
                          nullable: true
                          properties:
                            applications:
                              description: >-
                                A digest of the names of those Applications. A check that failed runs again
                                when it changes.
                              nullable: true
                              type: string
                            beganAt:
                              description: When the wave was first Healthy on those targets.
                              format: date-time
                              nullable: true
                              type: string
                            checks:
                              default: []
                              description: The progress of each check.
                              items:
                                properties:
                                  askedAt:
                                    description: When it was last asked for.
                                    format: date-time
                                    nullable: true
                                    type: string
                                  failures:
                                    default: 0
                                    description: How many of them were out of bounds.
                                    format: int64
                                    type: integer
                                  samples:
                                    default: 0
                                    description: How many samples had a value.
                                    format: int64
                                    type: integer
                                  spec:
                                    default: ""
                                    description: A digest of the check's spec. An edit starts it anew.
                                    type: string
                                  status:
                                    default:
                                      name: ""
                                      phase: Waiting
                                    description: Where it stands.
                                    properties:
                                      decidedAt:
                                        description: When it passed or failed.
                                        format: date-time
                                        nullable: true
                                        type: string
                                      job:
                                        description: Its Job, as namespace/name.
                                        nullable: true
                                        type: string
                                      message:
                                        description: >-
                                          The query with its last value and its limit, or the Job and how it ended, or
                                          why there is no answer.
                                        type: string
                                      name:
                                        description: The check's name.
                                        type: string
                                      phase:
                                        description: Waiting, Running, Unanswered, Invalid, Passed, Failed or Skipped.
                                        enum:
                                        - Waiting
                                        - Running
                                        - Unanswered
                                        - Invalid
                                        - Passed
                                        - Failed
                                        - Skipped
                                        type: string
                                    required:
                                    - name
                                    - phase
                                    type: object
                                  withinBounds:
                                    default: false
                                    description: The last sample was within bounds.
                                    type: boolean
                                type: object
                              type: array
                            deployedAt:
                              description: >-
                                When, as of that time, one of the wave's Applications or of those below had
                                last been synced.
                              format: date-time
                              nullable: true
                              type: string
                            over:
                              default: false
                              description: Every check has passed, or the wave was skipped.
                              type: boolean
                            restarts:
                              default: 0
                              description: How often a newer change has restarted the checks.
                              format: int32
                              type: integer
                            token:
                              default: ""
                              description: It changes with the targets, and with each retry. The Jobs are named after it.
                              type: string
                          type: object
                      type: object
                    content:
                      description: A digest of the sources and revisions of the last sync that the rollout started.
                      nullable: true
                      type: string
                    failure:
                      description: A failed operation of WaveGate's, with no full, successful sync since.
                      nullable: true
                      properties:
                        afterHistory:
                          description: The id of the Application's newest history entry at the time.
                          format: int64
                          nullable: true
                          type: integer
                        attempt:
                          description: A digest of the retry request under which it was tried.
                          type: string
                        purpose:
                          description: "What failed: sync, heal, prune or rollback."
                          type: string
                        target:
                          description: A digest of the target, which is not tried again until someone asks.
                          type: string
                      required:
                      - attempt
                      - purpose
                      - target
                      type: object
                    finishedAt:
                      description: When its last operation ended.
                      format: date-time
                      nullable: true
                      type: string
                    holds:
                      description: A digest of the target that is left unsynced, so as not to undo a manual sync.
                      nullable: true
                      type: string
                    lastHistory:
                      description: The id of the Application's newest history entry when WaveGate last looked.
                      format: int64
                      nullable: true
                      type: integer
                    late:
                      description: It has run out of time, and counts under maxFailures.
                      type: boolean
                    message:
                      description: Why it failed, or was not returned.
                      nullable: true
                      type: string
                    outSince:
                      description: When its first sync started, if that is not its last operation.
                      format: date-time
                      nullable: true
                      type: string
                    released:
                      description: A digest of the target of the rollout's last sync that reached the Application.
                      nullable: true
                      type: string
                    revision:
                      description: The revisions of its target, joined by commas.
                      type: string
                    rolledBack:
                      description: It was rolled back, and has not been brought back to Git since.
                      type: boolean
                    settled:
                      description: The rollout is done with it, and no rollback returns it.
                      type: boolean
                    since:
                      description: Since when it has had that target.
                      format: date-time
                      nullable: true
                      type: string
                    startedAt:
                      description: When its last operation started.
                      format: date-time
                      nullable: true
                      type: string
                    state:
                      description: >-
                        Unchanged, Waiting, Starting, Syncing, Synced, Failed, SyncedByHand, Pruned,
                        Returning, Returned, NotReturned or ReturnFailed.
                      enum:
                      - Unchanged
                      - Waiting
                      - Starting
                      - Syncing
                      - Synced
                      - Failed
                      - SyncedByHand
                      - Pruned
                      - Returning
                      - Returned
                      - NotReturned
                      - ReturnFailed
                      type: string
                    target:
                      description: A digest of its target.
                      type: string
                    uid:
                      description: A digest of its uid.
                      type: string
                    wave:
                      description: Its wave. Absent if it has left the gate.
                      nullable: true
                      type: string
                  required:
                  - application
                  - state
                  - target
                  - uid
                  type: object
                type: array
            required:
            - gate
            - number
            - part
            type: object
        required:
        - spec
        title: WaveRollout
        type: object
    served: true
    storage: true
