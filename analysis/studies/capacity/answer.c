#include "analysis/studies/capacity/answer.h"

#include <math.h>

#include "sim/base/text.h"

enum {
    USUAL_PROBES = 16,
    MAX_CLIENTS_TRIED = 65536,
    MAX_SESSIONS_TRIED = 16384,
    /* Where a search starts, if its option does not say. */
    FIRST_POOL_IN_LONGEST_PROMPTS = 4,
    FIRST_CONCURRENCY_PER_REPLICA = 32,
    /* A search of this part of a long trace says where to start on the whole. */
    PILOT_DIVISOR = 50,
    MIN_PILOT_REQUESTS = 2000
};

static const double MIN_RATE_SCALE = 1e-3;
static const double MAX_RATE_SCALE = 1e5;

typedef struct {
    const Task *task;
    const Question *question;
    const Scenario *scenario; /* with the steps at the question's speed */
    int64_t stop_within;      /* as for probe_run() */
    int64_t prefillers;       /* during the search along the axis */
    VECTOR(const Point *) points;
} Prober;

static void judge_windows(Arena *arena, const Question *question, Point *point)
{
    const WorstWindow *worst = &point->worst;
    Verdict *verdict = &point->probe.verdict;
    if (question->demands_windows && worst->slo != NULL) {
        verdict->excess = MAX(verdict->excess, slo_excess(worst->slo, worst->value));
    }
    if (question->demands_windows && worst->windows_missed > 0 &&
        (verdict->misses & MISSED_TIME) == 0) {
        verdict_add_miss(arena, verdict, MISSED_TIME,
                         text_format(arena, "in %s, %s",
                                     question_window_phrase(arena, question, worst),
                                     slo_miss_clause(arena, worst->slo, worst->value)));
    }
}

/* These depend on the point's own plan, such as its number of clients. */
static void add_caveats(Arena *arena, const Question *question, const Plan *plan, Point *point)
{
    point->caveats = (Notes){.arena = arena};
    point->too_short = replay_is_too_short(plan, point->probe.result);
    caveats_of_answer(&point->caveats, plan, point->probe.result);
    if (question->reuse.requests > 0) {
        point->too_short |= traffic_starts_cold(&question->reuse);
        caveats_of_cold_start(&point->caveats, &question->reuse);
    }
}

static bool replay_point(Arena *scratch, const Prober *prober, Point *point, KvsimError *error)
{
    Arena *arena = prober->task->arena;
    const Question *question = prober->question;
    Scenario *scenario = scenario_copy(scratch, prober->scenario);
    const FleetSize size = {question->plan->config.fleet.replicas, point->prefillers};
    Plan plan;
    if (!fleet_size_apply(size, scenario, error) ||
        !scenario_set_number(scenario, question->axis->option, point->value, error) ||
        !plan_build(scratch, scenario, question->plan->traffic, &plan, error)) {
        return probe_not_started(arena, error, &point->probe);
    }
    const FleetRates gpus = fleet_gpus(&plan);
    point->gpus = fleet_total(&gpus, fleet_size_of(&plan));
    Windows *windows =
        windows_create(scratch, &question->plan->slos, &question->span, question->window_s,
                       rate_scale_of(scenario) / rate_scale_of(question->scenario));
    const KvsimObserver observer = windows_observer(windows);
    const bool windows_matter = question->demands_windows || question->measures_floor;
    const Replay replay = {
        .plan = &plan, .policy = question->policy, .observer = windows_matter ? &observer : NULL};
    if (!probe_run(arena, &replay, prober->stop_within, &point->probe, error)) {
        return false;
    }
    if (point->probe.result != NULL) {
        point->worst = windows_worst(windows);
        judge_windows(arena, question, point);
        add_caveats(arena, question, &plan, point);
    }
    return true;
}

static bool point_at(Prober *prober, double value, int64_t prefillers, const Point **found,
                     KvsimError *error)
{
    for (size_t i = 0; i < prober->points.count; i++) {
        *found = prober->points.items[i];
        if ((*found)->value == value && (*found)->prefillers == prefillers) {
            return true;
        }
    }
    const Task *task = prober->task;
    Point *point = ARENA_NEW(task->arena, Point);
    *point = (Point){.value = value, .prefillers = prefillers};
    *found = point;
    VECTOR_PUSH(task->scratch, &prober->points, point);
    Arena *scratch = arena_child(task->scratch);
    const bool replayed = replay_point(scratch, prober, point, error);
    arena_destroy(scratch);
    const double made = (double)prober->points.count;
    progress_report(&task->progress, made / MAX(USUAL_PROBES, made + 2));
    return replayed;
}

static bool try_index(void *context, Tried *tried, KvsimError *error)
{
    Prober *prober = context;
    const Point *point = NULL;
    const bool replayed = point_at(prober, search_axis_value(prober->question->axis, tried->index),
                                   prober->prefillers, &point, error);
    tried->detail = point;
    tried->verdict = point->probe.verdict;
    return replayed;
}

static bool try_size(void *context, FleetSize size, Verdict *verdict, KvsimError *error)
{
    const Point *point = NULL;
    const bool replayed = point_at(context, (double)size.replicas, size.prefillers, &point, error);
    *verdict = point->probe.verdict;
    return replayed;
}

/* Past the ends of the range, the axis changes nothing more. */
static void set_range(AxisSearch *search, const Plan *plan, const ArrivalSpan *span)
{
    const KvsimConfig *config = &plan->config;
    const SearchAxis *axis = search->axis;
    const double requests = (double)span->all_requests;
    double min = 1;
    double max = requests;
    double start = scenario_number(plan->scenario, axis->option);
    switch (axis->kind) {
    case FIND_REPLICAS:
        max = MIN(requests, MAX_REPLICAS_TRIED);
        break;
    case FIND_KV_BLOCKS:
        max = ceil((double)span->all_tokens / config->engine.block_size) +
              requests * (config->engine.state_blocks + 1);
        max = MAX(2 * max, (double)config->engine.max_model_len / config->engine.block_size + 1);
        max = MIN(max * MAX(1, config->kv_group_count), (double)KVSIM_MAX_BLOCKS);
        start = (double)FIRST_POOL_IN_LONGEST_PROMPTS * span->longest_prompt_tokens /
                config->engine.block_size;
        break;
    case FIND_RATE_SCALE:
        min = MIN_RATE_SCALE;
        max = MAX_RATE_SCALE;
        break;
    case FIND_MAX_CONCURRENCY:
        start = start > 0 ? start : (double)FIRST_CONCURRENCY_PER_REPLICA * config->fleet.replicas;
        break;
    case FIND_CLIENTS:
        max = MIN(requests, MAX_CLIENTS_TRIED);
        break;
    case FIND_SESSIONS:
        max = MAX_SESSIONS_TRIED;
        break;
    }
    search->easiest = search_axis_index(axis, axis->more_is_harder ? min : max);
    search->hardest = search_axis_index(axis, axis->more_is_harder ? max : min);
    search->start = search_axis_index(axis, start > 0 ? start : 1);
}

/* Settles the prefillers, and starts the search at the decoders that go with them. */
static bool choose_prefillers(Prober *prober, AxisSearch *search, KvsimError *error)
{
    const Plan *plan = prober->question->plan;
    const FleetRates prices = fleet_prices(prober->task->scratch, plan);
    const bool is_priced = prices.per_replica > 0 && prices.per_prefiller > 0;
    const FleetRates rates = is_priced ? prices : fleet_gpus(plan);
    const PairSearch pairs = {.decoder_cost = rates.per_replica,
                              .prefiller_cost = rates.per_prefiller,
                              .start = {-search->start, prober->prefillers},
                              .max_count = MAX(-search->easiest, prober->prefillers),
                              .context = prober,
                              .try_size = try_size};
    FleetSize found;
    if (!pair_search_run(prober->task->scratch, &pairs, &found, error)) {
        return false;
    }
    prober->prefillers = found.replicas > 0 ? found.prefillers : pairs.max_count;
    search->start = found.replicas > 0 ? -found.replicas : search->start;
    search->starts_near = found.replicas > 0;
    return true;
}

static const Point *point_of(const Tried *tried)
{
    return tried != NULL ? tried->detail : NULL;
}

static bool search_points(Prober *prober, const Point *near, SearchEffort effort, Answer *answer,
                          KvsimError *error)
{
    const Question *question = prober->question;
    const Task *task = prober->task;
    AxisSearch search = {
        .axis = question->axis, .effort = effort, .context = prober, .try_index = try_index};
    set_range(&search, question->plan, &question->span);
    prober->prefillers = near != NULL ? near->prefillers : fleet_size_of(question->plan).prefillers;
    if (near != NULL) {
        search.start = search_axis_index(question->axis, near->value);
        search.starts_near = true;
    }
    const bool finds_pair = question->axis->kind == FIND_REPLICAS && prober->prefillers > 0;
    if ((finds_pair && !choose_prefillers(prober, &search, error)) ||
        !axis_search_run(task->scratch, &search, error)) {
        return false;
    }
    for (size_t i = 0; i < search.tried.count; i++) {
        VECTOR_PUSH(task->arena, &answer->points, search.tried.items[i].detail);
    }
    answer->found = point_of(search.answer);
    answer->beyond = point_of(search.beyond);
    answer->closest = point_of(search.closest);
    return !finds_pair || answer->found == NULL || prober->prefillers == 1 ||
           point_at(prober, answer->found->value, prober->prefillers - 1, &answer->fewer_prefillers,
                    error);
}

/* A closed loop has no first part that stands for the whole. */
static bool run_pilot(const Prober *whole, const Point **near, KvsimError *error)
{
    const Question *question = whole->question;
    if (*near != NULL || !question_is_long(question) ||
        traffic_facts(question->plan->traffic)->clients > 0) {
        return true;
    }
    const int64_t requests = MAX(MIN_PILOT_REQUESTS, question->span.requests / PILOT_DIVISOR);
    Scenario *scenario = scenario_copy(whole->task->scratch, whole->scenario);
    Task quiet = *whole->task;
    quiet.progress = (Progress){0};
    Prober pilot = {&quiet, question, scenario, .stop_within = requests};
    Answer answer = {0};
    const bool searched = scenario_set_number(scenario, "limit", (double)requests, error) &&
                          scenario_set(scenario, "warmup", NULL, error) &&
                          scenario_set(scenario, "warmup-requests", NULL, error) &&
                          search_points(&pilot, NULL, SEARCH_QUICK, &answer, error);
    *near = answer.found;
    return searched;
}

static bool measure_floor(const Prober *prober, Floor *floor, KvsimError *error)
{
    const Question *question = prober->question;
    Plan plan;
    if (!plan_build(prober->task->scratch, prober->scenario, question->plan->traffic, &plan,
                    error)) {
        return false;
    }
    if (question->axis->kind == FIND_KV_BLOCKS) {
        plan.config.engine.kv_blocks = KVSIM_MAX_BLOCKS;
    }
    return floor_measure(prober->task->arena, &plan, question->policy, floor, error);
}

bool answer_find(const Task *task, const Question *question, Answer *answer, KvsimError *error)
{
    Scenario *scenario = scenario_copy(task->scratch, question->scenario);
    /* More sessions draw more requests, so their number is not known beforehand. */
    const bool stops_early = question_is_long(question) && question->axis->kind != FIND_SESSIONS;
    Prober prober = {task, question, scenario,
                     .stop_within = stops_early ? question->span.requests : 0};
    if (!steps_scale(scenario, question->step_factor, error) ||
        (question->measures_floor && !measure_floor(&prober, &answer->floor, error))) {
        return false;
    }
    const Point *near = question->near;
    return answer->floor.out_of_reach ||
           (run_pilot(&prober, &near, error) &&
            search_points(&prober, near, question->effort, answer, error));
}
