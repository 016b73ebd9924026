-- A redelivery repeats a row with the same key, which ReplacingMergeTree and the views' FINAL count once.
-- Time comes early in each key, so that new parts do not overlap old ones and FINAL has little to merge.
-- New parts are compact: one file to write and sync, and not two for each column.
-- The short lifetime and cleanup periods take a forgotten user off the disk soon.

CREATE TABLE IF NOT EXISTS turn_rows (
    agent LowCardinality(String),
    time DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    epoch LowCardinality(String),
    input UInt64 CODEC(Delta, LZ4),
    user String,
    session String,
    id String,
    trace_id String,
    turn UInt32,
    first Bool,
    language LowCardinality(String),
    text String CODEC(ZSTD(1)),
    reply String CODEC(ZSTD(1)),
    metadata String CODEC(ZSTD(1)),
    repeated Bool,
    status LowCardinality(String),
    error_class LowCardinality(String),
    error String,
    fallbacks Array(LowCardinality(String)),
    recovery_ms Float64,
    handoff_reason String,
    case_id String,
    case_event LowCardinality(String),
    operator LowCardinality(String),
    skill LowCardinality(String),
    version LowCardinality(String),
    release LowCardinality(String),
    previous_skill LowCardinality(String),
    routed_skill LowCardinality(String),
    route_method LowCardinality(String),
    confidence Float64,
    intent String,
    alternatives Array(LowCardinality(String)),
    latency_ms Float64,
    queue_ms Float64,
    stage_names Array(LowCardinality(String)),
    stage_starts_ms Array(Float64),
    stage_times_ms Array(Float64),
    prompt_tokens UInt32,
    completion_tokens UInt32,
    cached_tokens UInt32,
    cost Float64,
    unabridged_tokens UInt32,
    model_calls UInt32,
    tool_calls UInt32,
    layer_names Array(LowCardinality(String)),
    layer_sizes Array(UInt32),
    layer_limits Array(UInt32),
    omitted_layers Array(LowCardinality(String)),
    omitted_items Array(String),
    omitted_reasons Array(String),
    prefix LowCardinality(String),
    message_roles Array(LowCardinality(String)),
    message_texts Array(String) CODEC(ZSTD(1)),
    message_extras Array(String) CODEC(ZSTD(1)),
    INDEX by_id id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_user user TYPE bloom_filter(0.01) GRANULARITY 1
) ENGINE = ReplacingMergeTree
PARTITION BY toDate(time)
ORDER BY (agent, time, epoch, input)
SETTINGS ttl_only_drop_parts = 1, materialize_ttl_recalculate_only = 1,
    min_bytes_for_wide_part = 268435456, old_parts_lifetime = 30, cleanup_delay_period = 10, max_cleanup_delay_period = 20;

CREATE TABLE IF NOT EXISTS call_rows (
    agent LowCardinality(String),
    time DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    epoch LowCardinality(String),
    input UInt64 CODEC(Delta, LZ4),
    user String,
    session String,
    id String,
    late Bool,
    position UInt32,
    key String,
    start DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    duration_ms Float64,
    skill LowCardinality(String),
    version LowCardinality(String),
    tool LowCardinality(String),
    effect LowCardinality(String),
    status LowCardinality(String),
    arguments String CODEC(ZSTD(1)),
    result String CODEC(ZSTD(1)),
    error_class LowCardinality(String),
    error String,
    attempts UInt32,
    cached Bool,
    confirmed Bool,
    INDEX by_id id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_user user TYPE bloom_filter(0.01) GRANULARITY 1
) ENGINE = ReplacingMergeTree
PARTITION BY toDate(time)
PRIMARY KEY (agent, time)
ORDER BY (agent, time, epoch, input, late, position, key, start)
SETTINGS ttl_only_drop_parts = 1, materialize_ttl_recalculate_only = 1,
    min_bytes_for_wide_part = 268435456, old_parts_lifetime = 30, cleanup_delay_period = 10, max_cleanup_delay_period = 20;

CREATE TABLE IF NOT EXISTS model_call_rows (
    agent LowCardinality(String),
    time DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    epoch LowCardinality(String),
    input UInt64 CODEC(Delta, LZ4),
    user String,
    session String,
    id String,
    late Bool,
    position UInt32,
    key String,
    start DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    duration_ms Float64,
    purpose LowCardinality(String),
    skill LowCardinality(String),
    model LowCardinality(String),
    prompt_tokens UInt32,
    completion_tokens UInt32,
    cached_tokens UInt32,
    cost Float64,
    fallback Bool,
    error String,
    prefix LowCardinality(String),
    follows String,
    response String CODEC(ZSTD(1)),
    response_extra String CODEC(ZSTD(1)),
    message_roles Array(LowCardinality(String)),
    message_texts Array(String) CODEC(ZSTD(1)),
    message_extras Array(String) CODEC(ZSTD(1)),
    INDEX by_id id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_user user TYPE bloom_filter(0.01) GRANULARITY 1
) ENGINE = ReplacingMergeTree
PARTITION BY toDate(time)
PRIMARY KEY (agent, time)
ORDER BY (agent, time, epoch, input, late, position, key, start)
SETTINGS ttl_only_drop_parts = 1, materialize_ttl_recalculate_only = 1,
    min_bytes_for_wide_part = 268435456, old_parts_lifetime = 30, cleanup_delay_period = 10, max_cleanup_delay_period = 20;

CREATE TABLE IF NOT EXISTS feedback_rows (
    agent LowCardinality(String),
    time DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    epoch LowCardinality(String),
    input UInt64 CODEC(Delta, LZ4),
    user String,
    session String,
    id String,
    skill LowCardinality(String),
    version LowCardinality(String),
    rating LowCardinality(String),
    comment String CODEC(ZSTD(1)),
    given DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(given)
PARTITION BY toDate(time)
ORDER BY (agent, time, epoch, input)
SETTINGS ttl_only_drop_parts = 1, materialize_ttl_recalculate_only = 1,
    min_bytes_for_wide_part = 268435456, old_parts_lifetime = 30, cleanup_delay_period = 10, max_cleanup_delay_period = 20;

CREATE TABLE IF NOT EXISTS prefix_rows (
    id String,
    last_used Date,
    instructions String CODEC(ZSTD(1)),
    tools String CODEC(ZSTD(1))
) ENGINE = ReplacingMergeTree(last_used)
ORDER BY id
SETTINGS index_granularity = 64;
