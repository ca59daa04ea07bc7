# Generated from src/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: wavegates.wavegate.io
spec:
  group: wavegate.io
  names:
    kind: WaveGate
    plural: wavegates
    singular: wavegate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.wave
      name: Wave
      type: string
    - jsonPath: .status.healthyWaves
      name: Healthy
      type: string
    - jsonPath: .status.blockedBy
      name: Blocked by
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "A WaveGate orders Argo CD Applications: one starts syncing a change only after everything it depends on is Healthy on Git state at least as new."
        properties:
          spec:
            description: The order of the gate's Applications, and how a change moves through it.
            properties:
              applicationNamespaces:
                description: >-
                  Globs on the other namespaces whose Application objects the gate may see, if
                  their labels consent. An empty list means none. Left out, it means all, or none
                  under the chart value ownNamespaceOnly.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 1000
                nullable: true
                type: array
              defaults:
                description: Values for the waves that set none.
                nullable: true
                properties:
                  maxParallel:
                    description: The maxParallel of waves that set none.
                    maximum: 2147483647.0
                    minimum: 1.0
                    nullable: true
                    pattern: ^(100|[1-9][0-9]?)%$
                    x-kubernetes-int-or-string: true
                  soak:
                    description: The soak of waves that set none.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: >-
                      ^(([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?([0-9]{1,7}ms)?|[0-9]{1,5}\.[0-9]{1,3}[hms])$
                    type: string
                  timeout:
                    description: The timeout of waves that set none.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: >-
                      ^(([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?([0-9]{1,7}ms)?|[0-9]{1,5}\.[0-9]{1,3}[hms])$
                    type: string
                  tolerateDips:
                    description: The tolerateDips of waves that set none.
                    maxLength: 32
                    minLength: 2
                    nullable: true
                    pattern: >-
                      ^(([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?([0-9]{1,7}ms)?|[0-9]{1,5}\.[0-9]{1,3}[hms])$
                    type: string
                type: object
              deletionOrder:
                description: "In which order members are deleted. Any, the default, leaves that to Argo CD. Reverse confirms the deletion of a member with the sync option Delete=confirm once all that depends on it and is leaving has gone. That also confirms each resource's own Delete=confirm or Prune=confirm, such as a volume's: to keep that for a person, give the wave approval: Manual."
                enum:
                - Any
                - Reverse
                type: string
              historyLimit:
                description: >-
                  How many of the gate's WaveRollouts are kept. The default is 10. The newest is
                  always kept, and so is any that has not finished.
                format: int64
                maximum: 100.0
                minimum: 0.0
                nullable: true
                type: integer
              notify:
                description: >-
                  Up to 5 receivers that get a message when something happens to the gate. No
                  rollout waits for one.
                items:
                  description: One receiver of a gate's messages.
                  properties:
                    reasons:
                      description: >-
                        The reasons of the gate's Events that it gets. The default is ApprovalNeeded,
                        Stalled, RolledBack and RolloutFinished.
                      items:
                        enum:
                        - RolloutStarted
                        - RolloutReplaced
                        - RolloutFinished
                        - WaveReleased
                        - WaveHealthy
                        - CheckPassed
                        - CheckFailed
                        - WavePruned
                        - DeletionConfirmed
                        - ApprovalNeeded
                        - Approved
                        - Skipped
                        - Retried
                        - RequestRejected
                        - Suspended
                        - Resumed
                        - ManualSync
                        - Forced
                        - RollbackStarted
                        - RolledBack
                        - Stalled
                        type: string
                      maxItems: 32
                      minItems: 1
                      type: array
                    receiver:
                      description: >-
                        A name from the chart value receivers, which has to be open to the gate's
                        namespace.
                      maxLength: 40
                      minLength: 1
                      pattern: ^[a-z0-9-]+$
                      type: string
                  required:
                  - receiver
                  type: object
                maxItems: 5
                type: array
                x-kubernetes-validations:
                - message: notify may name each receiver only once
                  rule: self.all(a, self.exists_one(b, a.receiver == b.receiver))
              onFailure:
                description: >-
                  What follows a failed or timed-out wave. Halt, the default, holds what depends
                  on it. Rollback also returns the changed members that are tied to it to their
                  previous targets, from the top down, and holds them as rollbackHold says.
                enum:
                - Halt
                - Rollback
                type: string
              pruneOrder:
                description: >-
                  When resources that left Git are pruned. WithSync, the default, prunes in each
                  Application's sync. AfterAllWaves syncs upward without pruning, and prunes
                  downward once every wave passes.
                enum:
                - WithSync
                - AfterAllWaves
                type: string
              rollbackHold:
                description: >-
                  How long a rollback holds. UntilChange, the default, ends at any new commit, or
                  with Argo CD's API at one that changes the failed wave or what it depends on.
                  UntilRetry ends only when someone retries, a member's spec changes, or Git matches
                  what runs.
                enum:
                - UntilChange
                - UntilRetry
                type: string
              suspend:
                description: Start no sync. Running syncs finish.
                type: boolean
              waves:
                description: >-
                  The waves, lowest first. Leave it out to order the members by their
                  argocd.argoproj.io/sync-wave annotations. Either way, a member's annotation
                  wavegate.io/depends-on adds to the order.
                items:
                  description: >-
                    A wave holds the Applications that it names, the members of the gates that it
                    names, and those that match all it gives of namespaces, clusters, selector and
                    syncWave.
                  properties:
                    after:
                      description: >-
                        Up to 50 earlier waves that it comes after. Left out, that is the wave before
                        it. An empty list means none.
                      items:
                        maxLength: 63
                        minLength: 1
                        type: string
                      maxItems: 50
                      nullable: true
                      type: array
                    applications:
                      description: >-
                        Applications, each as name or namespace/name. A bare name means the gate's
                        members of that name, or else the Application in the gate's namespace. A name beats a
                        match in another wave.
                      items:
                        maxLength: 317
                        minLength: 1
                        type: string
                      maxItems: 1000
                      type: array
                    approval:
                      description: >-
                        Manual makes the wave's changes wait for an approval, which covers exactly the
                        targets shown in status. The default is Automatic.
                      enum:
                      - Automatic
                      - Manual
                      type: string
                    checks:
                      description: >-
                        Up to 10 things to prove once the wave is Healthy, whenever a rollout has
                        changed it or anything below it. A check that fails, fails the wave. A wave may have
                        nothing but checks.
                      items:
                        description: "One thing to prove: a Prometheus query or a Job."
                        properties:
                          job:
                            description: A Job that must succeed.
                            nullable: true
                            properties:
                              cronJob:
                                description: "The CronJob whose template makes the Job. It needs the label wavegate.io/check: \"true\"."
                                maxLength: 52
                                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                                type: string
                              namespace:
                                description: "Its namespace. The default is the gate's. In any other it also needs the label wavegate.io/visible: \"true\"."
                                maxLength: 63
                                nullable: true
                                pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                                type: string
                            required:
                            - cronJob
                            type: object
                          name:
                            description: "The check's name, unique in the wave: up to 40 small letters, digits and hyphens."
                            maxLength: 40
                            minLength: 1
                            pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                            type: string
                          prometheus:
                            description: A query whose value must stay within bounds through the wave's soak.
                            nullable: true
                            properties:
                              delay:
                                description: >-
                                  How long after the wave turned Healthy the first sample is taken. Make it as
                                  long as the query's window, so that it leaves the release before behind. The
                                  default is 0s.
                                maxLength: 32
                                minLength: 2
                                nullable: true
                                pattern: >-
                                  ^(([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?([0-9]{1,7}ms)?|[0-9]{1,5}\.[0-9]{1,3}[hms])$
                                type: string
                              failureLimit:
                                description: >-
                                  How many samples may be out of bounds. One more fails the wave. The default is
                                  0.
                                format: int64
                                maximum: 1000.0
                                minimum: 0.0
                                nullable: true
                                type: integer
                              interval:
                                description: The time between samples, at least 5s. The default is 30s.
                                maxLength: 32
                                minLength: 2
                                nullable: true
                                pattern: >-
                                  ^(([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?([0-9]{1,7}ms)?|[0-9]{1,5}\.[0-9]{1,3}[hms])$
                                type: string
                              max:
                                description: The highest value that is within bounds.
                                format: double
                                nullable: true
                                type: number
                              min:
                                description: The lowest value that is within bounds.
                                format: double
                                nullable: true
                                type: number
                              query:
                                description: >-
                                  PromQL that gives a scalar or an instant vector. Every series must be within
                                  the bounds.
                                maxLength: 4096
                                minLength: 1
                                type: string
                              source:
                                description: >-
                                  The name of a Prometheus that the platform team has opened to the gate's
                                  namespace.
                                maxLength: 40
                                minLength: 1
                                pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                                type: string
                            required:
                            - query
                            - source
                            type: object
                            x-kubernetes-validations:
                            - message: a prometheus check must give min, max or both
                              rule: has(self.min) || has(self.max)
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: a check must give exactly one of prometheus and job
                          rule: has(self.prometheus) != has(self.job)
                      maxItems: 10
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    clusters:
                      description: >-
                        Globs on the name or the server of the Application's destination, as written
                        there.
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 1000
                      type: array
                    gates:
                      description: "Other gates, each as name or namespace/name. The wave waits for all of their members, and syncs none. A gate in another namespace needs the label wavegate.io/visible: \"true\"."
                      items:
                        maxLength: 127
                        minLength: 1
                        type: string
                      maxItems: 50
                      type: array
                    maxFailures:
                      description: "How many of the wave's members may fail, be out of reach or run out of time while the wave still passes: a count, or a percentage such as 5%, rounded down. The default is none."
                      maximum: 2147483647.0
                      minimum: 0.0
                      nullable: true
                      pattern: ^(100|[1-9]?[0-9])%$
                      x-kubernetes-int-or-string: true
                    maxParallel:
                      description: "How many of the wave's members may be between sync and Healthy at once: a count, or a percentage such as 25%, rounded down to no less than one."
                      maximum: 2147483647.0
                      minimum: 1.0
                      nullable: true
                      pattern: ^(100|[1-9][0-9]?)%$
                      x-kubernetes-int-or-string: true
                    name:
                      description: "The wave's name, unique in the gate: up to 63 letters, digits and the signs . _ / -"
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9._/-]+$
                      type: string
                    namespaces:
                      description: >-
                        Globs on the namespace of the Application's destination. "(cluster-scoped)"
                        matches a destination without one.
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 1000
                      type: array
                    optional:
                      description: >-
                        Let the waves above go on while this wave is empty, or a name, gate or literal
                        namespace that it lists has no Application.
                      type: boolean
                    requires:
                      description: >-
                        Objects in the controller's cluster that must have a condition, or meet an
                        expression, before the wave passes.
                      items:
                        description: >-
                          An object, and the condition that it must have or the expression that it must
                          meet.
                        properties:
                          apiVersion:
                            description: The object's apiVersion, such as v1 or apps/v1.
                            maxLength: 317
                            pattern: ^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[a-z0-9]+$
                            type: string
                          condition:
                            description: The type of the condition that must be True, such as Established or Ready.
                            maxLength: 316
                            minLength: 1
                            type: string
                          expression:
                            description: "In place of condition: CEL over the object, as self, that must be true. A Secret, and any object outside the gate's namespace, needs the label wavegate.io/check: \"true\"."
                            maxLength: 1024
                            minLength: 1
                            nullable: true
                            type: string
                          kind:
                            description: The object's kind.
                            maxLength: 63
                            pattern: ^[A-Za-z][A-Za-z0-9]*$
                            type: string
                          name:
                            description: The object's name.
                            maxLength: 253
                            pattern: ^[A-Za-z0-9][A-Za-z0-9._:-]*$
                            type: string
                          namespace:
                            description: "The object's namespace, if its kind has one. The default is the gate's. An object in any other needs the label wavegate.io/visible: \"true\"."
                            maxLength: 63
                            nullable: true
                            pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                            type: string
                        required:
                        - apiVersion
                        - kind
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: a requirement must give exactly one of condition and expression
                          rule: has(self.condition) != has(self.expression)
                      maxItems: 20
                      type: array
                    selector:
                      description: A selector on the Application's labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                    soak:
                      description: >-
                        How long the wave must stay Healthy after a change before the next one starts,
                        such as 90s or 1h30m. A dip restarts the clock, unless tolerateDips covers it.
                      maxLength: 32
                      minLength: 2
                      nullable: true
                      pattern: >-
                        ^(([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?([0-9]{1,7}ms)?|[0-9]{1,5}\.[0-9]{1,3}[hms])$
                      type: string
                    syncWave:
                      description: >-
                        The number in the Application's argocd.argoproj.io/sync-wave annotation. An
                        Application without one has 0.
                      format: int64
                      nullable: true
                      type: integer
                    timeout:
                      description: >-
                        The wave fails if it is not Healthy this long after its release, and recovers
                        if it turns Healthy later. Closed sync windows, approvals, suspensions and the
                        health Suspended do not count. 0s means never.
                      maxLength: 32
                      minLength: 2
                      nullable: true
                      pattern: >-
                        ^(([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?([0-9]{1,7}ms)?|[0-9]{1,5}\.[0-9]{1,3}[hms])$
                      type: string
                    tolerateDips:
                      description: >-
                        A spell of Progressing that is shorter than this, as an autoscaler causes,
                        pauses the soak. Any other dip restarts it.
                      maxLength: 32
                      minLength: 2
                      nullable: true
                      pattern: >-
                        ^(([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?([0-9]{1,7}ms)?|[0-9]{1,5}\.[0-9]{1,3}[hms])$
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: >-
                      a wave must give at least one of applications, gates, namespaces, clusters,
                      selector, syncWave and checks
                    rule: >-
                      has(self.applications) && size(self.applications) > 0 || has(self.namespaces)
                      && size(self.namespaces) > 0 || has(self.clusters) && size(self.clusters) > 0 ||
                      has(self.selector) || has(self.syncWave) || has(self.gates) && size(self.gates) >
                      0 || has(self.checks) && size(self.checks) > 0
                maxItems: 200
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each wave needs a name of its own
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
                - message: a gate may have 100 checks at most
                  rule: "self.map(wave, has(wave.checks) ? size(wave.checks) : 0).sum() <= 100"
                - message: a wave's after may name only waves that stand before it in the list
                  rule: "[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,34,35,36,37,38,39,40,41,42,43,44,45,46,47,48,49,50,51,52,53,54,55,56,57,58,59,60,61,62,63,64,65,66,67,68,69,70,71,72,73,74,75,76,77,78,79,80,81,82,83,84,85,86,87,88,89,90,91,92,93,94,95,96,97,98,99,100,101,102,103,104,105,106,107,108,109,110,111,112,113,114,115,116,117,118,119,120,121,122,123,124,125,126,127,128,129,130,131,132,133,134,135,136,137,138,139].all(i, i >= size(self) || !has(self[i].after) || sets.contains([0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,34,35,36,37,38,39,40,41,42,43,44,45,46,47,48,49,50,51,52,53,54,55,56,57,58,59,60,61,62,63,64,65,66,67,68,69,70,71,72,73,74,75,76,77,78,79,80,81,82,83,84,85,86,87,88,89,90,91,92,93,94,95,96,97,98,99,100,101,102,103,104,105,106,107,108,109,110,111,112,113,114,115,116,117,118,119,120,121,122,123,124,125,126,127,128,129,130,131,132,133,134,135,136,137,138].map(j, j < i, self[j].name), self[i].after))"
                - message: a wave's after may name only waves that stand before it in the list
                  rule: "[140,141,142,143,144,145,146,147,148,149,150,151,152,153,154,155,156,157,158,159,160,161,162,163,164,165,166,167,168,169,170,171,172,173,174,175,176,177,178,179,180,181,182,183,184,185,186,187,188,189,190,191,192,193,194,195,196,197,198,199].all(i, i >= size(self) || !has(self[i].after) || sets.contains([0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,34,35,36,37,38,39,40,41,42,43,44,45,46,47,48,49,50,51,52,53,54,55,56,57,58,59,60,61,62,63,64,65,66,67,68,69,70,71,72,73,74,75,76,77,78,79,80,81,82,83,84,85,86,87,88,89,90,91,92,93,94,95,96,97,98,99,100,101,102,103,104,105,106,107,108,109,110,111,112,113,114,115,116,117,118,119,120,121,122,123,124,125,126,127,128,129,130,131,132,133,134,135,136,137,138,139,140,141,142,143,144,145,146,147,148,149,150,151,152,153,154,155,156,157,158,159,160,161,162,163,164,165,166,167,168,169,170,171,172,173,174,175,176,177,178,179,180,181,182,183,184,185,186,187,188,189,190,191,192,193,194,195,196,197,198].map(j, j < i, self[j].name), self[i].after))"
            type: object
          status:
            description: >-
              The state of the gate. Lists are capped, worst first, so that it stays under 64
              KiB.
            nullable: true
            properties:
              blockedBy:
                description: What blocks, in short. Ready's message has it in full.
                nullable: true
                type: string
              conditions:
                description: Ready, Reconciling, Stalled and Enforced.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deletions:
                description: "Under deletionOrder: Reverse, the members that are being deleted, each with what it waits for."
                items:
                  description: An Application that does not pass.
                  properties:
                    application:
                      description: The Application, as namespace/name.
                      type: string
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    namespace:
                      description: Its destination namespace.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    revision:
                      description: The revisions that it has to reach, joined by commas.
                      nullable: true
                      type: string
                    since:
                      description: Since when it has not passed.
                      format: date-time
                      nullable: true
                      type: string
                    waitsFor:
                      description: >-
                        The Application at the root of what its change waits for, as namespace/name,
                        where it is held through wavegate.io/depends-on.
                      nullable: true
                      type: string
                  required:
                  - application
                  - message
                  - namespace
                  - reason
                  type: object
                type: array
              failedSyncs:
                description: >-
                  Applications with a failed sync of WaveGate's since their last full, successful
                  one.
                items:
                  description: A sync that failed.
                  properties:
                    afterHistory:
                      description: The id of the Application's newest history entry at the time.
                      format: int64
                      nullable: true
                      type: integer
                    application:
                      description: The Application, as namespace/name.
                      type: string
                    attempt:
                      description: A digest of the retry request under which it was tried.
                      type: string
                    message:
                      description: Argo CD's message.
                      type: string
                    target:
                      description: A digest of the target, which is not tried again until someone asks.
                      type: string
                  required:
                  - application
                  - attempt
                  - message
                  - target
                  type: object
                type: array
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
              healthyWaves:
                description: Healthy waves out of all, such as 2/3.
                nullable: true
                type: string
              laterRollouts:
                description: >-
                  The others that have not finished, in other branches, oldest first. Their
                  rollbacks leave out the digests.
                items:
                  properties:
                    phase:
                      description: Gathering, Releasing, Pruning, RollingBack, RolledBack or RollbackFailed.
                      enum:
                      - Gathering
                      - Releasing
                      - Pruning
                      - RollingBack
                      - RolledBack
                      - RollbackFailed
                      type: string
                    rollback:
                      description: Why the rollout was rolled back, and the Git state that is held.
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
                      description: The waves and Applications that someone let this rollout skip.
                      items:
                        type: string
                      type: array
                    startedAt:
                      description: When the rollout began.
                      format: date-time
                      type: string
                    token:
                      description: "Stands for this rollout. To skip a wave in it, annotate the gate with wavegate.io/skip: \"WAVE@TOKEN by USER\". Where the wave has dependencies, \"app:NAMESPACE/NAME\" in place of WAVE skips one Application."
                      type: string
                  required:
                  - phase
                  - startedAt
                  - token
                  type: object
                type: array
              manualSyncs:
                description: Members whose last sync went past the gate.
                items:
                  description: A sync that a person started.
                  properties:
                    application:
                      description: The Application, as namespace/name.
                      type: string
                    at:
                      description: When it started.
                      format: date-time
                      nullable: true
                      type: string
                    by:
                      description: Who started it, if Argo CD recorded that.
                      nullable: true
                      type: string
                    holds:
                      description: A digest of the target that is left unsynced, so as not to undo this sync.
                      nullable: true
                      type: string
                    reason:
                      description: The reason given to kubectl wavegate force.
                      nullable: true
                      type: string
                  required:
                  - application
                  type: object
                type: array
              notifications:
                description: What the receivers in spec.notify have yet to get, and whether they fail.
                nullable: true
                properties:
                  newest:
                    description: The number of the gate's newest message, or 0.
                    format: int64
                    type: integer
                  receivers:
                    description: Each receiver in spec.notify.
                    items:
                      properties:
                        dropped:
                          description: >-
                            How many messages were given up, as too many waited or it kept refusing one as
                            malformed.
                          format: int64
                          nullable: true
                          type: integer
                        failingSince:
                          description: Since when it has had a failure.
                          format: date-time
                          nullable: true
                          type: string
                        failure:
                          description: Why the last try failed, once three in a row have.
                          nullable: true
                          type: string
                        name:
                          description: The receiver's name.
                          type: string
                        pending:
                          description: The messages that it has yet to accept, oldest first.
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
                      required:
                      - name
                      type: object
                    type: array
                required:
                - newest
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              ownNamespaceOnly:
                description: >-
                  The gate gives no applicationNamespaces, and the controller takes that to mean
                  none.
                type: boolean
              problems:
                description: Mistakes in the gate or its members, which only an edit mends.
                items:
                  description: A mistake in the gate or in one member.
                  properties:
                    application:
                      description: The member, as namespace/name.
                      nullable: true
                      type: string
                    message:
                      description: The mistake, and how to mend it.
                      type: string
                    reason:
                      description: The mistake, in one word.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
              rollout:
                description: The oldest rollout that has not finished.
                nullable: true
                properties:
                  phase:
                    description: Gathering, Releasing, Pruning, RollingBack, RolledBack or RollbackFailed.
                    enum:
                    - Gathering
                    - Releasing
                    - Pruning
                    - RollingBack
                    - RolledBack
                    - RollbackFailed
                    type: string
                  rollback:
                    description: Why the rollout was rolled back, and the Git state that is held.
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
                    description: The waves and Applications that someone let this rollout skip.
                    items:
                      type: string
                    type: array
                  startedAt:
                    description: When the rollout began.
                    format: date-time
                    type: string
                  token:
                    description: "Stands for this rollout. To skip a wave in it, annotate the gate with wavegate.io/skip: \"WAVE@TOKEN by USER\". Where the wave has dependencies, \"app:NAMESPACE/NAME\" in place of WAVE skips one Application."
                    type: string
                required:
                - phase
                - startedAt
                - token
                type: object
              rollouts:
                description: The number of the gate's newest WaveRollout, or 0.
                format: int64
                nullable: true
                type: integer
              tolerated:
                description: The members that their waves pass without, under maxFailures.
                items:
                  description: An Application that does not pass.
                  properties:
                    application:
                      description: The Application, as namespace/name.
                      type: string
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    namespace:
                      description: Its destination namespace.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    revision:
                      description: The revisions that it has to reach, joined by commas.
                      nullable: true
                      type: string
                    since:
                      description: Since when it has not passed.
                      format: date-time
                      nullable: true
                      type: string
                    waitsFor:
                      description: >-
                        The Application at the root of what its change waits for, as namespace/name,
                        where it is held through wavegate.io/depends-on.
                      nullable: true
                      type: string
                  required:
                  - application
                  - message
                  - namespace
                  - reason
                  type: object
                type: array
              warnings:
                description: What holds nothing up, but will not work as the spec asks.
                items:
                  description: A mistake in the gate or in one member.
                  properties:
                    application:
                      description: The member, as namespace/name.
                      nullable: true
                      type: string
                    message:
                      description: The mistake, and how to mend it.
                      type: string
                    reason:
                      description: The mistake, in one word.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
              wave:
                description: The lowest wave that has not passed.
                nullable: true
                type: string
              waves:
                description: The waves, lowest first.
                items:
                  description: The state of one wave.
                  properties:
                    applications:
                      description: How many Applications the wave holds.
                      format: int64
                      type: integer
                    approval:
                      description: The changes that need, or have, an approval.
                      nullable: true
                      properties:
                        approvedBy:
                          description: Who approved them. Absent while they wait.
                          nullable: true
                          type: string
                        moreTargets:
                          description: How many targets that list leaves out.
                          format: int64
                          nullable: true
                          type: integer
                        targets:
                          description: What an approval lets through.
                          items:
                            description: One member's change.
                            properties:
                              application:
                                description: The Application, as namespace/name.
                                type: string
                              revision:
                                description: >-
                                  The revisions that it will sync, joined by commas. For a deletion it is
                                  "(deleted)".
                                type: string
                            required:
                            - application
                            - revision
                            type: object
                          type: array
                        token:
                          description: "Stands for exactly these targets in this rollout. To approve them, annotate the gate with wavegate.io/approve: \"WAVE@TOKEN by USER\"."
                          type: string
                      required:
                      - token
                      type: object
                    blockers:
                      description: The Applications that do not pass, worst first.
                      items:
                        description: An Application that does not pass.
                        properties:
                          application:
                            description: The Application, as namespace/name.
                            type: string
                          message:
                            description: The cause, and what to do about it.
                            type: string
                          namespace:
                            description: Its destination namespace.
                            type: string
                          reason:
                            description: The cause, in one word.
                            type: string
                          revision:
                            description: The revisions that it has to reach, joined by commas.
                            nullable: true
                            type: string
                          since:
                            description: Since when it has not passed.
                            format: date-time
                            nullable: true
                            type: string
                          waitsFor:
                            description: >-
                              The Application at the root of what its change waits for, as namespace/name,
                              where it is held through wavegate.io/depends-on.
                            nullable: true
                            type: string
                        required:
                        - application
                        - message
                        - namespace
                        - reason
                        type: object
                      type: array
                    checks:
                      description: Its checks, as of the last change that they were run for.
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
                    healthySince:
                      description: When the present soak began.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Why the wave has not passed, where the cause is not one Application's.
                      nullable: true
                      type: string
                    moreNamespaces:
                      description: How many namespaces that list leaves out.
                      format: int64
                      nullable: true
                      type: integer
                    name:
                      description: The wave's name.
                      type: string
                    namespaces:
                      description: The wave's destination namespaces, unhealthy first.
                      items:
                        description: One destination namespace of a wave.
                        properties:
                          applications:
                            description: How many Applications of the wave are bound for it.
                            format: int64
                            type: integer
                          cluster:
                            description: The destination's name or server, as the Applications write it.
                            type: string
                          healthy:
                            description: Whether every Application of the wave that is bound for it passes.
                            type: boolean
                          name:
                            description: The namespace's name, or (cluster-scoped).
                            type: string
                          passing:
                            description: How many of them pass.
                            format: int64
                            type: integer
                        required:
                        - applications
                        - cluster
                        - healthy
                        - name
                        - passing
                        type: object
                      type: array
                    passing:
                      description: How many of them pass.
                      format: int64
                      type: integer
                    pausedAt:
                      description: Since when the timeout's clock stands still.
                      format: date-time
                      nullable: true
                      type: string
                    phase:
                      description: Waiting, AwaitingApproval, Syncing, Soaking, Healthy or Failed.
                      enum:
                      - Waiting
                      - AwaitingApproval
                      - Syncing
                      - Soaking
                      - Healthy
                      - Failed
                      type: string
                    reason:
                      description: Why the wave has not passed, in one word.
                      nullable: true
                      type: string
                    releasedAt:
                      description: When the timeout's clock started, moved forward by the time that did not count.
                      format: date-time
                      nullable: true
                      type: string
                    soakedThrough:
                      description: The time of the newest sync that has soaked.
                      format: date-time
                      nullable: true
                      type: string
                    tolerated:
                      description: How many of the others it does without, under maxFailures.
                      format: int64
                      nullable: true
                      type: integer
                  required:
                  - applications
                  - name
                  - passing
                  - phase
                  type: object
                type: array
            type: object
        required:
        - spec
        title: WaveGate
        type: object
    served: true
    storage: true
    subresources:
      status: {}
