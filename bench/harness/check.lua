-- Arguments: a body and the text that its answer must hold, once for each thread.
local threads = {}

function setup(thread)
  thread:set("index", #threads)
  table.insert(threads, thread)
end

function init(args)
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  wrk.body = args[2 * index + 1]
  expected = args[2 * index + 2]
  wrong = 0
end

-- Servers differ in the spaces that they write.
local function holds(body)
  return body:find(expected, 1, true) or body:gsub("%s", ""):find(expected, 1, true)
end

function response(status, headers, body)
  if status ~= 200 or not holds(body) then
    wrong = wrong + 1
    example = status .. " " .. body .. " where " .. expected .. " was expected"
  end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    failed = failed + thread:get("wrong")
    if thread:get("example") then print(thread:get("example")) end
  end
  print(string.format('{"requests":%d,"failed":%d,"perSecond":%f,"p50Ms":%f,"p99Ms":%f}',
    summary.requests, failed, summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000))
end
