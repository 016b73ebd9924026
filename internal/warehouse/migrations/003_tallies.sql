-- The console reads past hours from tallies. Adding rows up as they arrive would count a redelivery twice, so an hour is
-- tallied whole from the views, and again whenever its count of changes has moved. Neither table has a user or any text.

CREATE TABLE IF NOT EXISTS change_rows (
    agent LowCardinality(String),
    book LowCardinality(String),
    time DateTime('UTC'),
    changes UInt64
) ENGINE = SummingMergeTree
ORDER BY (agent, book, time);

CREATE TABLE IF NOT EXISTS tally_rows (
    agent LowCardinality(String),
    changes UInt64,
    time DateTime('UTC'),
    kind LowCardinality(String),
    skill LowCardinality(String),
    version LowCardinality(String),
    name LowCardinality(String),
    detail LowCardinality(String),
    latest DateTime64(6, 'UTC'),
    latency AggregateFunction(quantilesDD(0.02, 0.5, 0.95, 0.99), Float64),
    queue AggregateFunction(quantilesDD(0.02, 0.5, 0.95, 0.99), Float64),
    count Float64,
    good Float64,
    errors Float64,
    handoffs Float64,
    sessions Float64,
    repeats Float64,
    fallbacks Float64,
    recoveries Float64,
    recovery_ms Float64,
    prompt_tokens Float64,
    completion_tokens Float64,
    cached_tokens Float64,
    unabridged_tokens Float64,
    cost Float64
) ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMM(time)
ORDER BY (agent, kind, time, changes, skill, version, name, detail);
