/* What a server knows for certain about the length of an output. */
#ifndef SIM_POLICIES_OUTPUT_CAP_H
#define SIM_POLICIES_OUTPUT_CAP_H

#include "sim/base/numbers.h"
#include "sim/policy.h"

/* The most that the request can generate in all: the client's cap and the model's length. */
static inline int32_t output_cap_tokens(const KvsimEngine *engine, const KvsimJob *job)
{
    const int32_t by_model =
        engine->max_model_len > 0 ? engine->max_model_len - job->prompt_tokens : KVSIM_MAX_TOKENS;
    return job->max_tokens > 0 ? MIN(job->max_tokens, by_model) : by_model;
}

static inline int32_t known_tokens(const KvsimJob *job)
{
    return job->prompt_tokens + job->generated_tokens;
}

/* What one request holds with KV for this many tokens. */
static inline int64_t blocks_holding(KvsimHost *host, int64_t tokens)
{
    return host->blocks_for(host, tokens);
}

/* What a request holds as it generates the last of this many output tokens, which never gets KV. */
static inline int64_t final_blocks(KvsimHost *host, const KvsimEngine *engine, const KvsimJob *job,
                                   int32_t output_tokens)
{
    const int64_t ahead = (int64_t)engine->num_speculative_tokens + engine->lookahead_tokens;
    return host->blocks_for(host, (int64_t)job->prompt_tokens + output_tokens - 1 + ahead);
}

#endif
