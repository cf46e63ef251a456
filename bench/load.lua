-- wrk's script: sends the prepared requests in turn, each under a new id, and tallies the answers.
-- Its one argument is a Lua file that returns the plan; see harness/wrk.py.

local ffi = require("ffi")
ffi.cdef("int clock_gettime(int clock, long *time);")
local MONOTONIC, FOREVER_MS, time = 1, 1e8, ffi.new("long[2]")

local function now()
  ffi.C.clock_gettime(MONOTONIC, time)
  return tonumber(time[0]) + tonumber(time[1]) / 1e9
end

local threads = {}

function setup(thread)
  threads[#threads + 1] = thread
  thread:set("number", #threads)
end

local plan, prefix, began
local allowed, sent, answered, id = 0, 0, 0, 0

function init(args)
  plan = dofile(args[1])
  prefix = string.format("%02x%x", plan.number, number)
  wrk.thread.addr = wrk.lookup(wrk.host, tostring(plan.ports[number]))[1]
  tally = {}
end

-- Past the plan's end nothing more is sent, and what is in flight is waited for. Cutting that off
-- would count against a system by as much as its latency.
function delay()
  began = began or now()
  if allowed < plan.most and now() < began + plan.seconds then
    allowed = allowed + 1
    return 0
  end
  if answered >= allowed and not seconds then
    seconds = now() - began
    print("drained")
    io.flush()
    wrk.thread:stop()
  end
  return FOREVER_MS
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
  answered = answered + 1
  tally[name] = (tally[name] or 0) + 1
end

function done(summary, latency)
  local errors, longest = summary.errors, 0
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
    longest = math.max(longest, thread:get("seconds") or summary.duration / 1e6)
  end
  print("figure", "seconds", longest)
end
