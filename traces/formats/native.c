/* kvsim's own trace, as JSON Lines or CSV. Its names are also the fields of --columns. */
#include "traces/reading/format.h"

static const Column columns[] = {
    {FIELD_ARRIVAL, "arrival_s", SECONDS},
    {FIELD_PROMPT, "prompt_tokens", NO_UNIT},
    {FIELD_OUTPUT, "output_tokens", NO_UNIT},
    {FIELD_END, "end_s", SECONDS},
    {FIELD_HASH_IDS, "hash_ids", NO_UNIT},
    {FIELD_HASH_BLOCK_SIZE, "hash_block_size", NO_UNIT},
    {FIELD_PROMPT_TOKEN_IDS, "prompt_token_ids", NO_UNIT},
    {FIELD_OUTPUT_TOKEN_IDS, "output_token_ids", NO_UNIT},
    {FIELD_SEGMENT_IDS, "segment_ids", NO_UNIT},
    {FIELD_SEGMENT_ENDS, "segment_ends", NO_UNIT},
    {FIELD_PREFIX_ID, "prefix_id", NO_UNIT},
    {FIELD_PREFIX_TOKENS, "prefix_tokens", NO_UNIT},
    {FIELD_SESSION, "session", NO_UNIT},
    {FIELD_THINK, "think_s", SECONDS},
    {FIELD_FOLLOWS, "follows", NO_UNIT},
    {FIELD_REPLICA, "replica", NO_UNIT},
    {FIELD_PRIORITY, "priority", NO_UNIT},
    {FIELD_ADAPTER, "adapter", NO_UNIT},
    {FIELD_MAX_TOKENS, "max_tokens", NO_UNIT},
    {FIELD_WARMUP, "warmup", NO_UNIT},
    {FIELD_SOURCE_ROW, "source_row", NO_UNIT},
    {FIELD_QUEUE_DELAY, "observed_queue_delay_s", SECONDS},
    {FIELD_TTFT, "observed_ttft_s", SECONDS},
    {FIELD_LATENCY, "observed_latency_s", SECONDS},
    {FIELD_CACHED_TOKENS, "observed_cached_tokens", NO_UNIT},
    {FIELD_STATUS, "status", NO_UNIT},
    {FIELD_ERROR, "error", NO_UNIT},
    {FIELD_MODEL, "model", NO_UNIT},
    {FIELD_RUN, "run", NO_UNIT},
    {FIELD_TENANT, "tenant", NO_UNIT},
};

const Format format_native = {
    .info = {"native", "kvsim's own JSON Lines or CSV", true},
    .signature = "arrival_s",
    COLUMNS(columns),
};
