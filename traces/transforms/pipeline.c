#include "traces/transforms/pipeline.h"

#include "sim/base/hash.h"
#include "traces/transforms/combine.h"
#include "traces/transforms/reorder.h"
#include "traces/transforms/retime.h"
#include "traces/transforms/sessions.h"
#include "traces/transforms/trim.h"

static int64_t origin_start_ns(const TrafficOrigin *origin)
{
    return origin->trace != NULL && origin->arrivals == NULL
               ? trace_facts(origin->trace)->first_arrival_ns
               : 0;
}

static KvsimSource origin_source(Arena *arena, const Pipeline *pipeline, size_t index)
{
    const TrafficOrigin *origin = &pipeline->origins[index];
    const uint64_t seed = index == 0 ? pipeline->seed : hash_chain(pipeline->seed, index);
    KvsimSource source = origin->trace != NULL ? trace_source(arena, origin->trace)
                                               : workload_source(arena, origin->workload, seed);
    if (origin->trace != NULL && trace_facts(origin->trace)->followers > 0) {
        source = with_estimates(arena, source);
    }
    if (pipeline->max_tokens > 0) {
        source = with_max_tokens(arena, source, pipeline->max_tokens);
    }
    if (origin->arrivals != NULL) {
        source = with_arrivals(arena, source, origin->arrivals,
                               random_stream(arena, seed, "arrivals", 0));
    }
    return origin->reuse != NULL ? with_reuse(arena, source, origin->reuse, seed) : source;
}

static KvsimSource mixed_source(Arena *arena, const Pipeline *pipeline)
{
    if (pipeline->origin_count == 1) {
        return origin_source(arena, pipeline, 0);
    }
    MixInput *inputs = ARENA_ARRAY(arena, MixInput, pipeline->origin_count);
    for (size_t i = 0; i < pipeline->origin_count; i++) {
        inputs[i] =
            (MixInput){origin_source(arena, pipeline, i), origin_start_ns(&pipeline->origins[i])};
    }
    return with_mix(arena, inputs, pipeline->origin_count);
}

static int64_t mixed_start_ns(const Pipeline *pipeline)
{
    return pipeline->origin_count == 1 ? origin_start_ns(pipeline->origins) : 0;
}

static bool is_sliced(const Pipeline *pipeline)
{
    return pipeline->from_ns > 0 || pipeline->until_ns > 0;
}

static bool is_scaled(const Pipeline *pipeline)
{
    return pipeline->rate_scale != 0 && pipeline->rate_scale != 1;
}

static KvsimSource make_one_pass(Arena *arena, const void *recipe)
{
    const Pipeline *pipeline = recipe;
    KvsimSource source = mixed_source(arena, pipeline);
    if (is_sliced(pipeline)) {
        const int64_t start_ns = mixed_start_ns(pipeline);
        source = with_slice(arena, source, start_ns + pipeline->from_ns,
                            pipeline->until_ns > 0 ? start_ns + pipeline->until_ns : INT64_MAX);
    }
    return source;
}

static Trim trim_of(const Pipeline *pipeline)
{
    const Workload *workload = pipeline->origins[0].workload;
    Trim trim = {.limit = pipeline->limit,
                 .warmup_requests = pipeline->warmup_requests,
                 .clients = workload != NULL ? workload_clients(workload) : 0};
    if (pipeline->warmup_ns > 0) {
        const int64_t until_ns =
            time_after(is_sliced(pipeline) ? 0 : mixed_start_ns(pipeline), pipeline->warmup_ns);
        trim.warmup_until_ns =
            is_scaled(pipeline) ? scaled_time_ns(until_ns, pipeline->rate_scale) : until_ns;
    }
    return trim;
}

static KvsimSource make_sessions(Arena *arena, const Pipeline *pipeline)
{
    const SessionLoop loop = {.count = pipeline->sessions,
                              .passes = pipeline->passes,
                              .stagger_ns = pipeline->warmup_ns,
                              .trace = pipeline->origins[0].trace};
    KvsimSource source = make_one_pass(arena, pipeline);
    source = with_sessions(arena, with_trim(arena, source, (Trim){.limit = pipeline->limit}), loop);
    return pipeline->jitter_ns > 0 ? with_jitter(arena, source, pipeline->jitter_ns, pipeline->seed)
                                   : source;
}

static KvsimSource make_whole(Arena *arena, const void *recipe)
{
    const Pipeline *pipeline = recipe;
    if (pipeline->sessions > 0) {
        return make_sessions(arena, pipeline);
    }
    KvsimSource source =
        pipeline->passes > 1
            ? with_loop(arena, with_rewind(arena, make_one_pass, pipeline), pipeline->passes)
            : make_one_pass(arena, pipeline);
    if (pipeline->jitter_ns > 0) {
        source = with_jitter(arena, source, pipeline->jitter_ns, pipeline->seed);
    }
    if (is_scaled(pipeline)) {
        source = with_rate_scale(arena, source, pipeline->rate_scale);
    }
    source = with_trim(arena, source, trim_of(pipeline));
    return pipeline->clients > 0 ? with_closed_loop(arena, source, pipeline->clients) : source;
}

static KvsimSource make_timed(Arena *arena, const void *recipe)
{
    return with_followers_timed(arena, make_whole(arena, recipe));
}

bool pipeline_is_plain(const Pipeline *pipeline)
{
    const TrafficOrigin *origin = pipeline->origins;
    return pipeline->origin_count == 1 && origin->trace != NULL && origin->arrivals == NULL &&
           origin->reuse == NULL && pipeline->jitter_ns == 0 && !is_sliced(pipeline) &&
           pipeline->passes <= 1 && !is_scaled(pipeline) && pipeline->limit == 0 &&
           pipeline->warmup_ns == 0 && pipeline->warmup_requests == 0 && pipeline->clients == 0 &&
           pipeline->sessions == 0 && pipeline->max_tokens == 0;
}

bool pipeline_has_followers(const Pipeline *pipeline)
{
    bool found = pipeline->clients > 0 || pipeline->sessions > 0;
    for (size_t i = 0; i < pipeline->origin_count; i++) {
        const TrafficOrigin *origin = &pipeline->origins[i];
        found |= origin->trace != NULL ? trace_facts(origin->trace)->followers > 0
                                       : workload_has_followers(origin->workload);
    }
    return found;
}

KvsimSource pipeline_source(Arena *arena, const Pipeline *pipeline)
{
    return pipeline_is_plain(pipeline) && !pipeline_has_followers(pipeline)
               ? trace_source(arena, pipeline->origins->trace)
               : with_rewind(arena, make_whole, pipeline);
}

KvsimSource pipeline_timed_source(Arena *arena, const Pipeline *pipeline)
{
    return pipeline_has_followers(pipeline) ? with_rewind(arena, make_timed, pipeline)
                                            : pipeline_source(arena, pipeline);
}
