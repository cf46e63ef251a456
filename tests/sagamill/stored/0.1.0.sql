INSERT INTO public.sagamill_counts (saga, status, slot, runs, arrived) VALUES ('benchmark', 'running', 59, 0, 1);
INSERT INTO public.sagamill_counts (saga, status, slot, runs, arrived) VALUES ('benchmark', 'completed', 59, 1, 1);
INSERT INTO public.sagamill_counts (saga, status, slot, runs, arrived) VALUES ('benchmark', 'running', 50, 1, 1);
INSERT INTO public.sagamill_counts (saga, status, slot, runs, arrived) VALUES ('benchmark', 'queued', 50, 1, 1);
INSERT INTO public.sagamill_definitions (version, saga, source, loaded_at) VALUES ('dce6aba722df7146', 'benchmark', 'saga: benchmark
description: Three steps that do no work; one run in ten is rejected at the last and undoes the other two.
key: player/${input.playerId}
example: {playerId: p-1, reject: false}
steps:
  - step: reserve_seat
    participant: seats
    action: ReserveSeat
    compensation: ReleaseSeat
    stand_in: {reply: {ok: true}}
  - step: open_account
    participant: accounts
    action: OpenAccount
    compensation: CloseAccount
    stand_in: {reply: {ok: true}}
  - step: enrol
    participant: ranking
    action: EnrolInRanking
    compensation: LeaveRanking
    stand_in:
      reply: {ok: true}
      reject_when: ${data.reject}
', 1798899214052);
INSERT INTO public.sagamill_inbox (run, "position", at, batch, entries, slot, data) VALUES ('01a2d6bf-add9-711d-b663-d5e9f24ee899', 0, 1798899215833, 3465961163279254850, '[{"kind":"accepted"},{"kind":"status","status":"running"},{"kind":"command","step":0}]', '"input"', '{"playerId":"p-1","reject":false,"order":1}');
INSERT INTO public.sagamill_inbox (run, "position", at, batch, entries, slot, data) VALUES ('01a2d6bf-add9-711d-b663-d5e9f24ee899', 1, 1798899215843, 7820047618624498392, '[{"kind":"succeeded","step":0},{"kind":"command","step":1}]', '{"reply":0}', '{"ok":true}');
INSERT INTO public.sagamill_inbox (run, "position", at, batch, entries, slot, data) VALUES ('01a2d6bf-add9-711d-b663-d5e9f24ee899', 2, 1798899215850, 5898419123787388582, '[{"kind":"succeeded","step":1},{"kind":"command","step":2}]', '{"reply":1}', '{"ok":true}');
INSERT INTO public.sagamill_inbox (run, "position", at, batch, entries, slot, data) VALUES ('01a2d6bf-add9-711d-b663-d5e9f24ee899', 3, 1798899215855, 8020185337589380762, '[{"kind":"succeeded","step":2},{"kind":"status","status":"completed"}]', '{"reply":2}', '{"ok":true}');
INSERT INTO public.sagamill_inbox (run, "position", at, batch, entries, slot, data) VALUES ('01a2d6bf-ba74-7267-821e-063618df2577', 0, 1798899219060, 3563186405591230062, '[{"kind":"accepted"},{"kind":"status","status":"running"},{"kind":"command","step":0}]', '"input"', '{"playerId":"p-1","reject":true,"order":2}');
INSERT INTO public.sagamill_inbox (run, "position", at, batch, entries, slot, data) VALUES ('01a2d6bf-ba88-71d2-a2ff-9e6b0da6566c', 0, 1798899219080, 5285030879333809727, '[{"kind":"accepted"}]', '"input"', '{"playerId":"p-1","reject":false,"order":3}');
INSERT INTO public.sagamill_keys (key, accepted, open, streams, used_at) VALUES ('player/p-1', 3, 2, '{"source":"sagamill:6e12eed903ef4635999b851583448ff7","last":{"accounts":1,"ranking":1,"seats":1}}', 1798899219080);
INSERT INTO public.sagamill_meta (name, value) VALUES ('shards', '4');
INSERT INTO public.sagamill_meta (name, value) VALUES ('restored_at', '0');
INSERT INTO public.sagamill_meta (name, value) VALUES ('founded', '1798899214050');
INSERT INTO public.sagamill_outbox (id, topic, key, type, data, subject, headers, message_id, created_at, source, sequence, is_event, run, shard, due_at) OVERRIDING SYSTEM VALUE VALUES (4, 'seats.commands', 'player/p-1', 'ReserveSeat', '{"playerId":"p-1","reject":true,"order":2}', NULL, '{"ce_saga":"benchmark","ce_sagarun":"01a2d6bf-ba74-7267-821e-063618df2577","ce_sagastep":"reserve_seat","ce_sagaphase":"action","ce_sagareplyto":"up1.sagamill.replies","traceparent":"00-01a2d6bfba747267821e063618df2577-821e063618df2577-01"}', '01a2d6bf-ba74-7267-821e-063618df2577.1', 1798899219064, 'sagamill:6e12eed903ef4635999b851583448ff7.seats', 2, false, '01a2d6bf-ba74-7267-821e-063618df2577', 0, 0);
INSERT INTO public.sagamill_runs (id, revision, place, shard, started_at, ended_at, wake_at, token, saga, version, key, status, traceparent, streams, reason, state) VALUES ('01a2d6bf-add9-711d-b663-d5e9f24ee899', 3, 1, 0, 1798899215833, 1798899215855, NULL, 'a66a868e-7956-d699-68e7-0879fbe6317a', 'benchmark', 'dce6aba722df7146', 'player/p-1', 'completed', NULL, '{"source":"sagamill:6e12eed903ef4635999b851583448ff7","last":{}}', NULL, '{"status":"completed","steps":[{"s":"succeeded","a":1,"i":1},{"s":"succeeded","a":1,"i":1},{"s":"succeeded","a":1,"i":1}],"last_task":3,"commands":{"accounts":1,"ranking":1,"seats":1},"records":4}');
INSERT INTO public.sagamill_runs (id, revision, place, shard, started_at, ended_at, wake_at, token, saga, version, key, status, traceparent, streams, reason, state) VALUES ('01a2d6bf-ba74-7267-821e-063618df2577', 0, 2, 0, 1798899219060, NULL, 1798899250060, NULL, 'benchmark', 'dce6aba722df7146', 'player/p-1', 'running', NULL, '{"source":"sagamill:6e12eed903ef4635999b851583448ff7","last":{"accounts":1,"ranking":1,"seats":1}}', NULL, '{"status":"running","steps":[{"s":"running","a":1,"i":1}],"tasks":[{"number":1,"at":{"step":0,"phase":"action"},"stage":{"sent":1798899250060},"ordinal":1,"sends":1}],"last_task":1,"commands":{"seats":1},"records":1}');
INSERT INTO public.sagamill_runs (id, revision, place, shard, started_at, ended_at, wake_at, token, saga, version, key, status, traceparent, streams, reason, state) VALUES ('01a2d6bf-ba88-71d2-a2ff-9e6b0da6566c', 0, 3, 0, 1798899219080, NULL, NULL, NULL, 'benchmark', 'dce6aba722df7146', 'player/p-1', 'queued', NULL, NULL, NULL, '{"status":"queued","steps":[],"last_task":0,"commands":{},"records":1}');
INSERT INTO public.sagamill_starts (token, run, body) VALUES ('a66a868e-7956-d699-68e7-0879fbe6317a', '01a2d6bf-add9-711d-b663-d5e9f24ee899', '5fe91995-f697-f466-976d-56c6eae02b47');
SELECT pg_catalog.setval('public.sagamill_outbox_id_seq', 4, true);
