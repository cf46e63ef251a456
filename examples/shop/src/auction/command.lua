-- Answers one command: the inbox rule and the change, with nothing able to come between them.
-- Redis has no rollback, so each handler finishes its checks before its first write.
-- Returns the outcome and the reply, or nothing if the command is dropped.
local inbox, item, by_price = unpack(KEYS)
local sequence, phase, give_up, name, item_name, amount, bidder, hold = unpack(ARGV)

local function reject(code, message)
  return 'rejected', cjson.encode({ code = code, message = message })
end

local handlers = {}

function handlers.ListItem()
  if redis.call('EXISTS', item) == 1 then
    return reject('already_listed', 'the item is already listed')
  end
  redis.call('HSET', item, 'price', amount)
  redis.call('ZADD', by_price, amount, item_name)
  return 'succeeded', '{}'
end

function handlers.UnlistItem()
  if redis.call('HEXISTS', item, 'bidder') == 1 then
    return reject('has_bids', 'the item has a bid, and funds are held for it')
  end
  redis.call('DEL', item)
  redis.call('ZREM', by_price, item_name)
  return 'succeeded', '{}'
end

function handlers.PlaceBid()
  local price, leader, leaders_hold = unpack(redis.call('HMGET', item, 'price', 'bidder', 'hold'))
  if not price then
    return reject('not_listed', 'the item is not listed')
  end
  local least = tonumber(price) + (leader and 1 or 0)
  if tonumber(amount) < least then
    return reject('too_low', string.format('the next bid must be at least %.0f cents', least))
  end
  redis.call('HSET', item, 'price', amount, 'bidder', bidder, 'hold', hold)
  redis.call('ZADD', by_price, amount, item_name)
  return 'succeeded', leader and cjson.encode({ outbid = { bidder = leader, hold = leaders_hold } }) or '{}'
end

local last, outcome, reply, action_reply =
  unpack(redis.call('HMGET', inbox, 'sequence', 'outcome', 'reply', 'action_reply'))

-- Sequences are zero-padded, so they compare as text, and exactly.
if last and sequence < last then
  return false
elseif sequence == last then
  return { outcome, reply }
elseif phase == 'action' and action_reply then
  outcome, reply = 'succeeded', action_reply
elseif phase == 'compensation' and not action_reply then
  outcome, reply = 'succeeded', '{}'
elseif give_up == 'true' then
  outcome, reply = reject('given_up', 'the command was given up before it ran')
else
  outcome, reply = handlers[name]()
end

redis.call('HSET', inbox, 'sequence', sequence, 'outcome', outcome, 'reply', reply)
if outcome == 'succeeded' and phase == 'action' then
  redis.call('HSET', inbox, 'action_reply', reply)
elseif outcome == 'succeeded' then
  redis.call('HDEL', inbox, 'action_reply')
end
return { outcome, reply }
