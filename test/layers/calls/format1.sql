-- Rows as format 1 writes them. Later releases must read the same from them: add files, and edit none.
INSERT INTO effission.job (id, name, policy, singleton_key, state, started_on, completed_on, data, output) VALUES
(
  '11111111-1111-4111-8111-111111111111', 'team/f', 'exclusive',
  '8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a', 'retry', now(), NULL,
  '{"request": {"method": "PUT", "target": "/a?b", "headers": ["A", "1"], "body": "aGk="},
    "policy": {"attemptsMax": 5, "backoffBaseMs": 1, "backoffCapMs": 2, "jitter": false, "ageMaxMs": 3, "onFailure": "g"},
    "source": {"kind": "HTTPTrigger", "name": "t"}, "depth": 1}',
  '{"cause": {"reason": "http_500", "message": "the function answered 500"}}'
),
(
  '22222222-2222-4222-8222-222222222222', 'team/f', 'exclusive',
  '22222222-2222-4222-8222-222222222222', 'failed', now(), now(),
  '{"request": {"method": "GET", "target": "/", "headers": [], "body": ""},
    "policy": {"attemptsMax": 3, "backoffBaseMs": 1000, "backoffCapMs": 300000, "jitter": true, "ageMaxMs": 21600000}}',
  '{"deadReason": "http_4xx", "cause": {"reason": "http_404", "message": "the function answered 404: no"},
    "response": {"status": 404, "headers": {"a": "b"}, "body": "bm8=", "truncated": false}}'
);
INSERT INTO effission.record VALUES ('key', 'value');
