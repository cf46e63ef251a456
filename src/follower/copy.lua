-- Everything that is done to a copy, so that each operation is atomic.
--
-- `order` is a sorted set of places. All its scores are 0, because Redis scores are floating
-- point: a place is text that sorts as its entry should. `members` is a hash from "=member" to
-- "mark place", and from "stamp" to "version checksum".
local order, members = KEYS[1], KEYS[2]
local operation, expected = ARGV[1], ARGV[2]
local EMPTY, MEMBER_STARTS_AT = '0 0', 33

-- Half a copy, left by an eviction or an error, counts as none.
local stamp = redis.pcall('HGET', members, 'stamp')
if type(stamp) ~= 'string' or not stamp:match('^%d+ %d+$')
  or redis.pcall('ZCARD', order) ~= redis.call('HLEN', members) - 1 then
  redis.call('UNLINK', order, members)
  stamp = EMPTY
end

if operation == 'stamp' then
  return stamp
elseif stamp ~= expected then
  return false
end

local function find(field)
  return (redis.call('HGET', members, field) or ''):match('^(%d+) (.*)$')
end

-- Reads return how many places come before the first one, and the places.
if operation == 'page' then
  return { tonumber(ARGV[3]), redis.call('ZRANGE', order, ARGV[3], ARGV[4]) }
elseif operation == 'rank' then
  local _, place = find('=' .. ARGV[3])
  return place and { redis.call('ZRANK', order, place), { place } } or { 0, {} }
elseif operation == 'discard' then
  return redis.call('UNLINK', order, members)
end

-- 'apply': the new version, the modulus, seconds to keep, then a mark and a place for each change.
local checksum, modulus = tonumber(stamp:match(' (%d+)')), tonumber(ARGV[4])
redis.call('HSET', members, 'stamp', 'unfinished')
for i = 6, #ARGV, 2 do
  local mark, place = ARGV[i], ARGV[i + 1]
  local field = '=' .. place:sub(MEMBER_STARTS_AT)
  local old_mark, old_place = find(field)
  if old_place then
    redis.call('ZREM', order, old_place)
  end
  if mark == '0' then
    redis.call('HDEL', members, field)
  else
    redis.call('ZADD', order, 0, place)
    redis.call('HSET', members, field, mark .. ' ' .. place)
  end
  checksum = (checksum + mark - (old_mark or 0)) % modulus
end
redis.call('HSET', members, 'stamp', string.format('%s %.0f', ARGV[3], checksum))
redis.call('EXPIRE', order, ARGV[5])
redis.call('EXPIRE', members, ARGV[5])
return 1
