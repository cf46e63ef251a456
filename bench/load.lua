-- wrk's script: sends the prepared requests in turn, each under a new id, and tallies the answers.
-- Its one argument is a Lua file that returns the plan; see harness/wrk.py.

local threads = {}

function setup(thread)
  threads[#threads + 1] = thread
  thread:set("number", #threads)
end

local plan, prefix
local sent, id = 0, 0

function init(args)
  plan = dofile(args[1])
  prefix = string.format("%02x%x", plan.number, number)
  wrk.thread.addr = wrk.lookup(wrk.host, tostring(plan.ports[number]))[1]
  tally = {}
end

function request()
  sent = sent + 1
  -- An odd stride visits every 32-bit number once, in an order that favours no index.
  id = (id + 2654435761) % 2 ^ 32
  return table.concat(plan.requests[sent % #plan.requests + 1], prefix .. bit.tohex(id))
end

local function classify(status, body)
  for _, outcome in ipairs(plan.outcomes) do
    if status == outcome.status and body:find(outcome.text, 1, true) then
      return outcome.name
    end
  end
  sample = sample or body:sub(1, 500)
  return "HTTP " .. status
end

function response(status, _, body)
  local name = classify(status, body or "")
  tally[name] = (tally[name] or 0) + 1
end

function done(summary, latency)
  local errors = summary.errors
  print("figure", "seconds", summary.duration / 1e6)
  print("figure", "p50", latency:percentile(50) / 1e3)
  print("figure", "p99", latency:percentile(99) / 1e3)
  print("figure", "cpu", os.clock())
  print("tally", "socket error", errors.connect + errors.read + errors.write)
  print("tally", "timeout", errors.timeout)
  for _, thread in ipairs(threads) do
    for name, count in pairs(thread:get("tally")) do
      print("tally", name, count)
    end
    print("sample", "body", (string.gsub(thread:get("sample") or "", "%s", " ")))
  end
end
