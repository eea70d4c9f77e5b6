#include "analysis/studies/capacity/floor.h"

#include "analysis/common/request_times.h"
#include "analysis/common/units.h"
#include "sim/base/text.h"
#include "traces/transforms/stream.h"

/* A source in which each request waits for the one before it. */
typedef struct {
    KvsimSource inner;
    bool has_started;
} SerialSource;

static KvsimNext serial_next(void *context, KvsimRequest *request, KvsimError *error)
{
    SerialSource *serial = context;
    const KvsimNext next = source_next(&serial->inner, request, error);
    request->follows = serial->has_started;
    request->think_ns = 0;
    serial->has_started = true;
    return next;
}

static bool serial_rewind(void *context, KvsimError *error)
{
    SerialSource *serial = context;
    serial->has_started = false;
    return serial->inner.rewind(serial->inner.context, error);
}

static Verdict judge_floor(Arena *arena, const Plan *plan, const KvsimResult *result)
{
    Slos times = {0};
    for (size_t i = 0; i < plan->slos.count; i++) {
        if (plan->slos.items[i].statistic != NULL) {
            VECTOR_PUSH(arena, &times, plan->slos.items[i]);
        }
    }
    return verdict_of(arena, &times, result, scenario_number(plan->scenario, "max-rejected"));
}

static bool replay_alone(Arena *arena, const Plan *plan, const char *policy, bool caches_all,
                         Probe *probe, KvsimError *error)
{
    Plan alone = *plan;
    KvsimConfig prefill;
    alone.config.steady_state = false;
    alone.config.fleet = kvsim_default_config().fleet;
    alone.config.engine.kv_blocks = caches_all ? KVSIM_MAX_BLOCKS : plan->config.engine.kv_blocks;
    if (plan->config.prefill != NULL) {
        prefill = *plan->config.prefill;
        prefill.fleet = alone.config.fleet;
        prefill.engine.kv_blocks = caches_all ? KVSIM_MAX_BLOCKS : prefill.engine.kv_blocks;
        alone.config.prefill = &prefill;
    }
    Arena *scratch = arena_child(arena);
    SerialSource serial = {.inner = traffic_source(scratch, alone.traffic)};
    const KvsimSource source = {&serial, serial_next, serial_rewind};
    const Replay replay = {.plan = &alone, .policy = policy, .source = &source};
    const bool replayed = probe_run(arena, &replay, 0, probe, error);
    arena_destroy(scratch);
    if (replayed) {
        probe->verdict = judge_floor(arena, plan, probe->result);
    }
    return replayed;
}

bool floor_measure(Arena *arena, const Plan *plan, const char *policy, Floor *floor,
                   KvsimError *error)
{
    if (!replay_alone(arena, plan, policy, false, &floor->probe, error)) {
        return false;
    }
    /* Several replicas, or one with its requests in another order, may hit more than this one. */
    Probe best = floor->probe;
    if (best.verdict.misses == MISSED_TIME && traffic_facts(plan->traffic)->has_identity &&
        !replay_alone(arena, plan, policy, true, &best, error)) {
        return false;
    }
    floor->out_of_reach = !probe_meets_slo(&best);
    return true;
}

static void explain_rejections(Text *text, const Plan *plan, const KvsimResult *result,
                               const char *longest)
{
    const KvsimEngine *engine = &plan->config.engine;
    if (result->ends[KVSIM_EXCEEDS_MODEL_LEN] > 0) {
        text_add(text, " Prompts of up to %s tokens are longer than the engine takes.", longest);
    } else {
        text_add(text, " Prompts of up to %s tokens, with their output, do not fit a pool of %s.",
                 longest, show_count(text->arena, (double)engine->kv_blocks * engine->block_size));
    }
}

const char *floor_explain(Arena *arena, const Plan *plan, const ArrivalSpan *span,
                          const Floor *floor)
{
    const Probe *probe = &floor->probe;
    const char *longest = show_count(arena, span->longest_prompt_tokens);
    Text text = {.arena = arena};
    text_add(&text, "Even with each request alone on an idle replica, %s.", probe->verdict.reason);
    if ((probe->verdict.misses & MISSED_BY_REJECTING) != 0) {
        explain_rejections(&text, plan, probe->result, longest);
    }
    for (size_t i = 0; i < plan->slos.count; i++) {
        const Slo *slo = &plan->slos.items[i];
        if (slo->statistic == NULL || !(probe->figures[i] > slo->limit)) {
            continue;
        }
        const RequestTime time = request_time_of(slo);
        if (time == TIME_TTFT || time == TIME_CLIENT_TTFT || time == TIME_PREFILL) {
            text_add(&text, " Long prompts (up to %s tokens) take that long to prefill.", longest);
        } else if (time != TIME_QUEUE_DELAY) {
            text_add(&text, " Decoding alone is too slow.");
        }
        break;
    }
    return text_string(&text);
}
