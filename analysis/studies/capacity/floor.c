#include "analysis/studies/capacity/floor.h"

#include <math.h>
#include <string.h>

#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"
#include "traces/transforms/stream.h"

/* A source in which each request waits for the one before it. */
typedef struct {
    KvsimSource inner;
    Extent extent;
} SingleFile;

static KvsimNext single_file_next(void *context, KvsimRequest *request, KvsimError *error)
{
    SingleFile *file = context;
    Extent *extent = &file->extent;
    const KvsimNext next = source_next(&file->inner, request, error);
    if (next != KVSIM_NEXT_REQUEST) {
        return next;
    }
    request->follows = extent->requests++ > 0;
    request->think_ns = 0;
    extent->first_arrival_ns = request->follows ? extent->first_arrival_ns : request->arrival_ns;
    extent->last_arrival_ns = MAX(extent->last_arrival_ns, request->arrival_ns);
    extent->tokens += (int64_t)request->prompt_tokens + request->output_tokens;
    extent->longest_prompt_tokens = MAX(extent->longest_prompt_tokens, request->prompt_tokens);
    return next;
}

static bool single_file_rewind(void *context, KvsimError *error)
{
    SingleFile *file = context;
    file->extent = (Extent){0};
    return file->inner.rewind(file->inner.context, error);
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

static bool replay_alone(Arena *arena, const Plan *alone, const char *policy, Floor *floor,
                         KvsimError *error)
{
    Arena *scratch = arena_child(arena);
    SingleFile file = {.inner = traffic_source(scratch, alone->traffic)};
    const KvsimSource source = {&file, single_file_next, single_file_rewind};
    const Replay replay = {.plan = alone, .policy = policy, .source = &source};
    const KvsimResult *result = NULL;
    if (!replay_run(scratch, &replay, &result, error)) {
        return false;
    }
    cJSON *run = json_object(arena);
    replay_to_json(arena, &replay, result, run);
    *floor =
        (Floor){.extent = file.extent, .run = run, .verdict = judge_floor(arena, alone, result)};
    arena_destroy(scratch);
    floor->out_of_reach = floor->verdict.misses != 0;
    return true;
}

bool floor_measure(Arena *arena, const Plan *plan, const char *policy, Floor *floor,
                   KvsimError *error)
{
    Plan alone = *plan;
    alone.config.fleet = kvsim_default_config().fleet;
    if (!replay_alone(arena, &alone, policy, floor, error)) {
        return false;
    }
    /* Several replicas, or one with its requests in another order, may hit more than this one. */
    if (floor->verdict.misses == MISSED_TIME && traffic_facts(plan->traffic)->has_identity) {
        Floor all_cached;
        alone.config.engine.kv_blocks = KVSIM_MAX_BLOCKS;
        if (!replay_alone(arena, &alone, policy, &all_cached, error)) {
            return false;
        }
        floor->out_of_reach = all_cached.out_of_reach;
    }
    return true;
}

static void explain_rejections(Text *text, const Plan *plan, const Floor *floor)
{
    Arena *arena = text->arena;
    const KvsimEngine *engine = &plan->config.engine;
    const char *longest = show_count(arena, floor->extent.longest_prompt_tokens);
    if (json_number_at(floor->run, "statuses.exceeds_model_len", 0) > 0) {
        text_add(text,
                 " Prompts of up to %s tokens are longer than the engine takes: raise "
                 "--max-model-len, or take a model with a longer context",
                 longest);
    } else {
        text_add(text,
                 " Prompts of up to %s tokens, with their output, do not fit a pool of %s: a GPU "
                 "with more memory, a higher --tensor-parallel-size or --kv-cache-dtype fp8 "
                 "would make room",
                 longest, show_count(arena, (double)engine->kv_blocks * engine->block_size));
    }
    text_add(text, ". --max-rejected %g%% would leave them unserved.",
             ceil(run_rejected_share(floor->run) * 1e4) / 1e2);
}

static void explain_time(Text *text, const Plan *plan, const Floor *floor, const Slo *slo)
{
    Arena *arena = text->arena;
    if (!words_include("ttft_s prefill_s queue_delay_s", ' ', slo->metric)) {
        text_add(text, " Decoding alone is too slow: a GPU with faster memory, a higher "
                       "--tensor-parallel-size, --quantization or speculative decoding would help");
    } else {
        text_add(text,
                 " Long prompts (up to %s tokens) take that long to prefill: a faster GPU, a "
                 "higher --tensor-parallel-size or %s would help",
                 show_count(arena, floor->extent.longest_prompt_tokens),
                 traffic_facts(plan->traffic)->has_identity
                     ? "more prefix hits (see `kvsim tiers`)"
                     : "prefix reuse, of which none was assumed,");
    }
    text_add(text, ", as would a limit above %s.",
             slo_show(arena, slo, json_number_at(floor->run, slo->path, NAN)));
}

const char *floor_explain(Arena *arena, const Plan *plan, const Floor *floor)
{
    Text text = {.arena = arena};
    text_add(&text, "Even with each request alone on an idle replica, %s.", floor->verdict.reason);
    if ((floor->verdict.misses & MISSED_BY_REJECTING) != 0) {
        explain_rejections(&text, plan, floor);
    }
    for (size_t i = 0; i < plan->slos.count; i++) {
        const Slo *slo = &plan->slos.items[i];
        if (slo->statistic != NULL && json_number_at(floor->run, slo->path, NAN) > slo->limit) {
            explain_time(&text, plan, floor, slo);
            break;
        }
    }
    return text_string(&text);
}
