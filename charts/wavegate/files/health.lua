-- Argo CD's health check for a WaveGate: resource.customizations.health.wavegate.io_WaveGate in argocd-cm.
--
-- A parent's sync waits until each resource is Healthy before it applies a later sync-wave, and fails on Degraded.
-- A gate waits for Applications that the same sync may have yet to apply. So the gate's state is in the message, and
-- it becomes the health only on a gate annotated wavegate.io/report-health: "true".

local status = obj.status or {}

local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local function is(kind, value)
  return conditions[kind] ~= nil and conditions[kind].status == value
end

local function said(kind)
  return conditions[kind].message or ""
end

local function anyWave(phase)
  for _, wave in ipairs(status.waves or {}) do
    if wave.phase == phase then
      return true
    end
  end
  return false
end

local function judge()
  if conditions.Ready == nil or status.observedGeneration ~= obj.metadata.generation then
    return "Progressing", "Waiting for the WaveGate controller"
  elseif is("Stalled", "True") then
    return "Degraded", "Stalled: " .. said("Stalled")
  elseif conditions.Ready.reason == "Suspended" then
    return "Suspended", "Suspended: " .. said("Ready")
  elseif is("Ready", "True") and conditions.Ready.reason == "FailuresTolerated" then
    -- Degraded would fail the parent's sync, which is what maxFailures is there to prevent.
    return "Healthy", "Ready, with failures tolerated: " .. said("Ready")
  elseif is("Ready", "True") then
    return "Healthy", "Ready: " .. said("Ready")
  elseif anyWave("Failed") then
    return "Degraded", "Failed: " .. said("Ready")
  elseif anyWave("AwaitingApproval") then
    return "Suspended", "Awaiting approval: " .. said("Ready")
  end
  return "Progressing", "Progressing: " .. said("Ready")
end

local health, message = judge()
-- The conditions tell of the worst branch only.
if #(status.laterRollouts or {}) > 0 then
  message = message .. " (" .. (#status.laterRollouts + 1) .. " rollouts are unfinished)"
end
if is("Enforced", "False") then
  message = message .. " (not enforced: " .. said("Enforced") .. ")"
end
if (obj.metadata.annotations or {})["wavegate.io/report-health"] ~= "true" then
  health = "Healthy"
end
return { status = health, message = message }
