#include "analysis/studies/headroom/remedies.h"

#include <math.h>
#include <string.h>

#include "sim/base/text.h"

enum {
    MAX_FLEET_GROWTH = 32, /* times its replicas */
    MAX_POOL_TRIES = 3
};

/* What counts as a gain where the verdict stays the same. */
static const double TELLING_NEED_SHARE = 0.9, TELLING_HIT_RATE_GAIN = 0.01;

static const char *const OPTIONS[] = {[REMEDY_ROUTER] = "router",
                                      [REMEDY_POLICY] = "policy",
                                      [REMEDY_MAX_NUM_SEQS] = "max-num-seqs",
                                      [REMEDY_REPLICAS] = "replicas",
                                      [REMEDY_POOL] = "kv-blocks"};

typedef struct {
    const Headroom *headroom;
    size_t group; /* the tightest, which the remedies change */
    HeadroomRemedies *remedies;
} HeadroomRemedyTasks;

static void take_figures(const Headroom *base, size_t group, const Headroom *changed,
                         HeadroomRemedy *remedy)
{
    const KvsimResult *before = base->demand->real->result;
    const KvsimResult *after = changed->demand->real->result;
    const GroupHeadroom *own = &changed->groups[group];
    remedy->can_run = true;
    remedy->fits = own->tightest->slack_blocks >= 0;
    remedy->keeps_up =
        !after->overloaded && after->requests.completed >= before->requests.completed;
    remedy->need_blocks = own->needs.active_blocks + own->tightest->reserve_blocks;
    remedy->ttft_p95_s = after->ttft_s.count > 0 ? after->ttft_s.p95 : NAN;
    remedy->prefix_hit_rate = after->prefix_hit_rate;
    remedy->cost_per_month = headroom_cost_per_month(changed);
}

HeadroomRemedy remedy_of_no_change(const Headroom *headroom)
{
    HeadroomRemedy remedy = {0};
    take_figures(headroom, (size_t)(headroom_tightest(headroom) - headroom->groups), headroom,
                 &remedy);
    return remedy;
}

static bool helps(const HeadroomRemedy *remedy, const HeadroomRemedy *before)
{
    if (!remedy->can_run || !remedy->keeps_up || (before->fits && !remedy->fits)) {
        return false;
    }
    if (remedy->kind == REMEDY_POLICY) {
        return remedy->prefix_hit_rate >= before->prefix_hit_rate + TELLING_HIT_RATE_GAIN;
    }
    return (remedy->fits && !before->fits) ||
           (remedy->kind == REMEDY_ROUTER &&
            (double)remedy->need_blocks <= TELLING_NEED_SHARE * (double)before->need_blocks);
}

/* Fails only where the machine did. `slack_blocks` is the changed group's. */
static bool try_value(const HeadroomRemedyTasks *tasks, const Task *task, HeadroomRemedy *remedy,
                      int64_t *slack_blocks, KvsimError *error)
{
    const Headroom *base = tasks->headroom;
    const bool of_prefillers =
        tasks->group > 0 && remedy->kind != REMEDY_POLICY && remedy->kind != REMEDY_REPLICAS;
    const char *name = tasks->group > 0 && remedy->kind == REMEDY_REPLICAS ? "prefill-replicas"
                                                                           : OPTIONS[remedy->kind];
    *remedy = (HeadroomRemedy){.kind = remedy->kind,
                               .value = remedy->value,
                               .flags = text_format(task->arena,
                                                    of_prefillers ? "--prefill %s=%s" : "--%s %s",
                                                    name, remedy->value)};
    Arena *arena = arena_child(task->scratch);
    Scenario *scenario = scenario_copy(arena, base->plan->scenario);
    Plan plan;
    Headroom changed;
    bool ran = scenario_set(scenario, of_prefillers ? text_format(arena, "prefill.%s", name) : name,
                            remedy->value, error) &&
               plan_build(arena, scenario, base->plan->traffic, &plan, error);
    plan.config.fleet.door.watermarks = (KvsimWatermarks){0};
    ran = ran &&
          headroom_measure(arena, &plan, base->demand->options, (Progress){0}, &changed, error);
    if (ran) {
        const HeadroomRemedy before = remedy_of_no_change(base);
        take_figures(base, tasks->group, &changed, remedy);
        remedy->helps = helps(remedy, &before);
        *slack_blocks = changed.groups[tasks->group].tightest->slack_blocks;
    }
    arena_destroy(arena);
    return ran || error->status == KVSIM_BAD_INPUT;
}

/* Ends at a count that helps where one fewer does not. */
static bool try_replicas(const HeadroomRemedyTasks *tasks, const Task *task, HeadroomRemedy *remedy,
                         KvsimError *error)
{
    const int32_t now = tasks->headroom->groups[tasks->group].replicas.config->fleet.replicas;
    const int32_t max = MIN(now * MAX_FLEET_GROWTH, KVSIM_MAX_REPLICAS);
    int32_t too_few = now;
    int32_t enough = max + 1;
    while (enough - too_few > 1) {
        const int32_t count =
            enough > max ? MIN(too_few + MAX(1, too_few - now), max) : (too_few + enough) / 2;
        HeadroomRemedy tried = {.kind = REMEDY_REPLICAS,
                                .value = text_format(task->arena, "%d", count)};
        if (!try_value(tasks, task, &tried, &(int64_t){0}, error)) {
            return false;
        }
        *(tried.helps ? &enough : &too_few) = count;
        *remedy = tried.helps || !remedy->helps ? tried : *remedy;
    }
    return true;
}

/* What the GPU's memory gives when no option sets the pool; no limit if that cannot be told. */
static int64_t largest_pool_blocks(Arena *arena, const Plan *base, size_t group)
{
    static const char *const options[] = {"kv-blocks", "num-gpu-blocks-override",
                                          "kv-cache-memory-bytes"};
    Scenario *scenario = scenario_copy(arena, base->scenario);
    KvsimError error;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        scenario_set(scenario, options[i], NULL, &error);
        if (group > 0) {
            scenario_set(scenario, text_format(arena, "prefill.%s", options[i]), NULL, &error);
        }
    }
    Plan plan;
    return plan_configure(arena, scenario, &plan, &error)
               ? plan_group(&plan, group).config->engine.kv_blocks
               : KVSIM_MAX_BLOCKS;
}

/* A larger pool keeps more prefixes, which changes what is active, so the shortfall may move. */
static bool try_pools(const HeadroomRemedyTasks *tasks, const Task *task, HeadroomRemedy *remedy,
                      KvsimError *error)
{
    const GroupHeadroom *group = &tasks->headroom->groups[tasks->group];
    const int64_t max_blocks =
        largest_pool_blocks(task->scratch, tasks->headroom->plan, tasks->group);
    int64_t blocks = group->needs.pool_blocks;
    int64_t slack_blocks = group->tightest->slack_blocks;
    for (int tries = 0; tries < MAX_POOL_TRIES && slack_blocks < 0 && blocks < max_blocks;
         tries++) {
        blocks = MIN(blocks - slack_blocks, max_blocks);
        slack_blocks = 0;
        remedy->value = text_format(task->arena, "%lld", (long long)blocks);
        if (!try_value(tasks, task, remedy, &slack_blocks, error)) {
            return false;
        }
    }
    return true;
}

static bool try_remedy(void *context, const Task *task, KvsimError *error)
{
    const HeadroomRemedyTasks *tasks = context;
    HeadroomRemedy *remedy = &tasks->remedies->items[task->index];
    if (remedy->value != NULL) {
        return try_value(tasks, task, remedy, &(int64_t){0}, error);
    }
    return (remedy->kind == REMEDY_POOL ? try_pools : try_replicas)(tasks, task, remedy, error);
}

static void list_unless_in_use(Arena *arena, HeadroomRemedies *remedies, HeadroomRemedy remedy,
                               const char *in_use)
{
    if (strcspn(in_use, ":") != strlen(remedy.value) || !text_starts_with(in_use, remedy.value)) {
        VECTOR_PUSH(arena, remedies, remedy);
    }
}

static void list_remedies(Arena *arena, const Headroom *headroom, size_t index,
                          HeadroomRemedies *remedies)
{
    const GroupHeadroom *group = &headroom->groups[index];
    const KvsimFleet *fleet = &group->replicas.config->fleet;
    const KvsimResult *uncapped = headroom->demand->uncapped;
    if (group->source == GROWTH_UNEVEN_ROUTING) {
        list_unless_in_use(arena, remedies,
                           (HeadroomRemedy){.kind = REMEDY_ROUTER, .value = "least-loaded"},
                           fleet->router);
        list_unless_in_use(arena, remedies,
                           (HeadroomRemedy){.kind = REMEDY_ROUTER, .value = "kv-cost"},
                           fleet->router);
    } else if (group->source == GROWTH_ONE_HIT_PREFIXES) {
        list_unless_in_use(arena, remedies,
                           (HeadroomRemedy){.kind = REMEDY_POLICY, .value = "predictive"},
                           headroom->plan->config.policy);
    }
    if (headroom_fits(headroom)) {
        return;
    }
    if (!scenario_has(group->replicas.scenario, "autoscale") &&
        strcmp(fleet->router, "recorded") != 0 && fleet->replicas < KVSIM_MAX_REPLICAS) {
        VECTOR_PUSH(arena, remedies, (HeadroomRemedy){.kind = REMEDY_REPLICAS});
    }
    if (uncapped->overloaded) {
        return;
    }
    const PoolBudget *budget = group->tightest;
    const double share = share_of((double)group->needs.pool_blocks,
                                  (double)(budget->baseline_blocks + budget->reserve_blocks));
    const double running =
        floor(share * (double)(headroom->group_count > 1 ? uncapped->groups[index].peak_running
                                                         : uncapped->peak_running));
    if (running >= 1) {
        VECTOR_PUSH(arena, remedies,
                    (HeadroomRemedy){.kind = REMEDY_MAX_NUM_SEQS,
                                     .value = text_format(arena, "%.0f", running)});
    }
    VECTOR_PUSH(arena, remedies, (HeadroomRemedy){.kind = REMEDY_POOL});
}

bool headroom_remedies_try(Arena *arena, const Headroom *headroom, Progress progress,
                           HeadroomRemedies *remedies, KvsimError *error)
{
    HeadroomRemedyTasks context = {
        headroom, (size_t)(headroom_tightest(headroom) - headroom->groups), remedies};
    *remedies = (HeadroomRemedies){0};
    list_remedies(arena, headroom, context.group, remedies);
    const Tasks tasks = {.count = remedies->count,
                         .threads = headroom->demand->options->threads,
                         .context = &context,
                         .work = try_remedy,
                         .progress = progress};
    return tasks_run(arena, &tasks, error);
}

void headroom_remedies_to_json(Arena *arena, const HeadroomRemedies *remedies, cJSON *list)
{
    for (size_t i = 0; i < remedies->count; i++) {
        const HeadroomRemedy *remedy = &remedies->items[i];
        if (!remedy->can_run) {
            continue;
        }
        cJSON *object = json_add_object(arena, list, NULL);
        json_add_string(arena, object, "options", remedy->flags);
        json_add_bool(arena, object, "helps", remedy->helps);
        json_add_bool(arena, object, "fits", remedy->fits);
        json_add_bool(arena, object, "keeps_up", remedy->keeps_up);
        json_add_integer(arena, object, "need_blocks", remedy->need_blocks);
        json_add_number(arena, object, "ttft_p95_s", remedy->ttft_p95_s);
        json_add_number(arena, object, "prefix_hit_rate", remedy->prefix_hit_rate);
        json_add_number(arena, object, "cost_per_month", remedy->cost_per_month);
    }
}
