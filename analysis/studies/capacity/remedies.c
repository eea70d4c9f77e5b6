#include "analysis/studies/capacity/remedies.h"

#include <math.h>
#include <string.h>

#include "sim/base/text.h"

enum {
    OFFLOAD_GIB_PER_GPU = 128,
    WASTEFUL_MISS_RATIO = 2,
    /* On a longer trace that has an answer, a second search is the user's to ask for. */
    MAX_REQUESTS_FOR_EXTRA_SEARCHES = 100000
};

typedef struct {
    Arena *arena;
    const Question *question;
    const Answer *answer;
    Remedies *advice;
} Adviser;

static void offer(const Adviser *adviser, const char *option, const char *value,
                  const char *description)
{
    if (!scenario_is(adviser->question->plan->scenario, option, value)) {
        VECTOR_PUSH(adviser->arena, &adviser->advice->remedies,
                    (Remedy){option, value, description, NULL});
    }
}

static void offer_for_rejections(const Adviser *adviser, const Probe *miss)
{
    Arena *arena = adviser->arena;
    if (miss->result != NULL && miss->result->ends[KVSIM_EXCEEDS_MODEL_LEN] > 0) {
        offer(adviser, "max-model-len", "auto", "take the longest prompts that fit");
    }
    if (miss->rejected_share > 0 && miss->rejected_share < 1) {
        offer(adviser, "max-rejected",
              text_format(arena, "%g%%", ceil(miss->rejected_share * 1e4) / 1e2),
              "accept the rejections");
    }
}

static void offer_for_cache(const Adviser *adviser)
{
    Arena *arena = adviser->arena;
    const Plan *plan = adviser->question->plan;
    const bool has_identity = traffic_facts(plan->traffic)->has_identity;
    const bool finds_replicas = adviser->question->axis->kind == FIND_REPLICAS;
    if (finds_replicas || plan->config.fleet.replicas > 1) {
        offer(adviser, "router", has_identity ? "kv-cost" : "least-loaded",
              has_identity ? "route by cached prefix and load" : "route by load");
        if (has_identity) {
            offer(adviser, "router", "prefix-aware", "route by cached prefix");
        }
    }
    if (has_identity && plan->config.tier_count == 0 && plan->config.engine.block_bytes > 0) {
        offer(
            adviser, "tier",
            text_format(arena, "dram:%dGiB", OFFLOAD_GIB_PER_GPU * plan->hardware.gpus_per_replica),
            "offload KV to CPU memory");
    }
}

/* A router that goes by load does not see a prefiller's link fill up. */
static void offer_for_prefillers(const Adviser *adviser)
{
    const ReplicaGroup *prefillers = adviser->question->plan->prefillers;
    if (prefillers != NULL && strcmp(prefillers->config->fleet.router, "round-robin") != 0) {
        offer(adviser, "prefill.router", "round-robin", "send prompts to the prefillers in turn");
    }
}

static void offer_for_hardware(const Adviser *adviser)
{
    const Plan *plan = adviser->question->plan;
    const Deployment *deployment = &plan->hardware.deployment;
    if (adviser->question->axis->kind != FIND_REPLICAS) {
        offer(adviser, "replicas",
              text_format(adviser->arena, "%d", 2 * plan->config.fleet.replicas),
              "double the fleet");
    }
    if (deployment->llm == NULL || deployment->gpu == NULL) {
        return;
    }
    offer(adviser, "tensor-parallel-size",
          text_format(adviser->arena, "%d", 2 * (int)scenario_integer(plan->scenario, "tp")),
          "spread each replica over twice the GPUs");
    if (scenario_is(plan->scenario, "kv-cache-dtype", "auto")) {
        offer(adviser, "kv-cache-dtype", "fp8", "store KV in FP8, which can change quality");
    }
}

/* A change that the options refuse leads to no answer. */
static bool try_remedy(const Task *task, const Adviser *adviser, Remedy *remedy, KvsimError *error)
{
    const Question *base = adviser->question;
    Scenario *scenario = scenario_copy(task->arena, base->scenario);
    Plan *plan = ARENA_NEW(task->arena, Plan);
    Question question;
    if (!scenario_set(scenario, remedy->option, remedy->value, error) ||
        !plan_build(task->arena, scenario, base->plan->traffic, plan, error) ||
        !question_create(task->scratch, base->axis, scenario, plan, &question, error)) {
        return error->status == KVSIM_BAD_INPUT;
    }
    question.policy = base->policy;
    Answer answer = {0};
    const bool searched = answer_find(task, &question, &answer, error);
    remedy->found = answer.found;
    return searched;
}

static bool try_listed_remedy(void *context, const Task *task, KvsimError *error)
{
    const Adviser *adviser = context;
    Remedy *remedy = &adviser->advice->remedies.items[task->index];
    const bool searched = try_remedy(task, adviser, remedy, error);
    if (!point_is_better(adviser->question->axis, remedy->found, adviser->answer->found)) {
        remedy->found = NULL;
    }
    return searched;
}

static bool try_for_peak(void *context, const Task *task, KvsimError *error)
{
    const Adviser *adviser = context;
    return try_remedy(task, adviser, &adviser->advice->for_peak, error);
}

/* By the GPUs that they need, and otherwise in the order in which they were offered. */
static void sort_remedies(Remedies *advice)
{
    Remedy *remedies = advice->remedies.items;
    for (size_t i = 1; i < advice->remedies.count; i++) {
        const Remedy remedy = remedies[i];
        size_t place = i;
        for (; place > 0 && remedy.found != NULL &&
               (remedies[place - 1].found == NULL ||
                remedies[place - 1].found->gpus > remedy.found->gpus);
             place--) {
            remedies[place] = remedies[place - 1];
        }
        remedies[place] = remedy;
    }
}

/* Just past the answer, the cache thrashes, or the fleet misses what one replica alone would hit.
 */
static bool wastes_prefill(const Answer *answer)
{
    const Probe *beyond = &answer->beyond->probe;
    return beyond->result != NULL &&
           (beyond->bottleneck.limit == LIMIT_CACHE_THRASHING ||
            1 - beyond->result->prefix_hit_rate >
                WASTEFUL_MISS_RATIO * (1 - answer->floor.probe.result->prefix_hit_rate));
}

static void offer_remedies(const Adviser *adviser)
{
    const Answer *answer = adviser->answer;
    if (answer->found != NULL) {
        if (answer->beyond != NULL && wastes_prefill(answer)) {
            offer_for_cache(adviser);
        }
        return;
    }
    const Probe *miss = answer->closest != NULL ? &answer->closest->probe : &answer->floor.probe;
    offer_for_cache(adviser);
    offer_for_prefillers(adviser);
    offer_for_hardware(adviser);
    if ((miss->verdict.misses & MISSED_BY_REJECTING) != 0) {
        offer_for_rejections(adviser, miss);
    }
}

bool remedies_find(const Study *study, const Question *question, const Answer *answer,
                   Remedies *advice, KvsimError *error)
{
    if (answer->found != NULL &&
        answer->found->probe.result->requests.offered > MAX_REQUESTS_FOR_EXTRA_SEARCHES) {
        return true;
    }
    Adviser adviser = {study->arena, question, answer, advice};
    offer_remedies(&adviser);
    Tasks tasks = {.count = advice->remedies.count,
                   .threads = scenario_integer(study->scenario, "jobs"),
                   .context = &adviser,
                   .work = try_listed_remedy};
    if (!tasks_run(study->arena, &tasks, error)) {
        return false;
    }
    sort_remedies(advice);
    if (answer->found == NULL || answer->found->worst.windows_missed == 0) {
        return true;
    }
    const double window_s = question->window_s * rate_scale_of(question->scenario);
    advice->for_peak = (Remedy){"slo-window", text_format(study->arena, "%gs", window_s),
                                "size for the peak", NULL};
    tasks.count = 1;
    tasks.work = try_for_peak;
    return tasks_run(study->arena, &tasks, error);
}

const char *remedy_flags(Arena *arena, const Remedy *remedy)
{
    const char *dot = strchr(remedy->option, '.');
    return dot != NULL ? text_format(arena, "--prefill %s=%s", dot + 1, remedy->value)
                       : text_format(arena, "--%s %s", remedy->option, remedy->value);
}

static void add_remedy(Arena *arena, const Remedy *remedy, cJSON *array)
{
    if (remedy->found != NULL) {
        cJSON *entry = json_add_object(arena, array, NULL);
        json_add_string(arena, entry, "flags", remedy_flags(arena, remedy));
        json_add_string(arena, entry, "description", remedy->description);
        json_add_number(arena, entry, "value", remedy->found->value);
        json_add_number(arena, entry, "gpus", remedy->found->gpus);
    }
}

void remedies_to_json(Arena *arena, const Remedies *advice, cJSON *result)
{
    cJSON *array = json_add_array(arena, result, "advice");
    for (size_t i = 0; i < advice->remedies.count; i++) {
        add_remedy(arena, &advice->remedies.items[i], array);
    }
    add_remedy(arena, &advice->for_peak, array);
}
