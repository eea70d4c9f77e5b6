#include "analysis/studies/capacity/answer.h"

#include <math.h>

#include "analysis/common/units.h"
#include "analysis/studies/capacity/search.h"
#include "sim/base/text.h"

enum {
    FEWEST_WINDOWS = 8,
    USUAL_PROBES = 16,
    MOST_REPLICAS_TRIED = 4096,
    MOST_CLIENTS_TRIED = 65536,
    /* Where a search starts, if its option does not say. */
    FIRST_POOL_IN_LONGEST_PROMPTS = 4,
    FIRST_CONCURRENCY_PER_REPLICA = 32
};

static const double LOWEST_RATE_SCALE = 1e-3;
static const double HIGHEST_RATE_SCALE = 1e5;

typedef struct {
    const Task *task;
    const Question *question;
    const Scenario *scenario; /* with the steps at the question's speed */
    Answer *answer;
    size_t probes_made;
} Prober;

const char *answer_window_phrase(Arena *arena, const Answer *answer, const WorstWindow *window)
{
    const double start_s = (double)window->index * answer->window_s;
    return text_format(arena, "the %s %s", show_time(arena, answer->window_s),
                       start_s > 0 ? text_format(arena, "from %s in", show_time(arena, start_s))
                                   : "at the start");
}

static double rate_scale_of(const Scenario *scenario)
{
    const double scale = scenario_number(scenario, "rate-scale");
    return scale > 0 ? scale : 1;
}

static Windows *windows_for(Arena *arena, const Prober *prober, const Plan *plan)
{
    const Answer *answer = prober->answer;
    const double scale = rate_scale_of(plan->scenario);
    const double start_ns =
        (double)answer->floor.extent.first_arrival_ns * rate_scale_of(prober->scenario) / scale;
    return windows_create(arena, &prober->question->plan->slos,
                          (int64_t)MIN(start_ns, (double)KVSIM_MAX_TIME_NS),
                          answer->window_s / scale);
}

static void judge_probe(const Prober *prober, Probe *probe)
{
    Arena *arena = prober->task->arena;
    const WorstWindow *worst = &probe->worst;
    probe->verdict = verdict_of(arena, &prober->question->plan->slos, probe->result,
                                scenario_number(prober->scenario, "max-rejected"));
    if (scenario_has(prober->scenario, "slo-window") && worst->windows_missed > 0 &&
        (probe->verdict.misses & MISSED_TIME) == 0) {
        verdict_add_miss(arena, &probe->verdict, MISSED_TIME,
                         text_format(arena, "in %s, %s",
                                     answer_window_phrase(arena, prober->answer, worst),
                                     slo_miss_clause(arena, worst->slo, worst->value)));
    }
}

static bool replay_probe(Arena *scratch, const Prober *prober, Probe *probe, KvsimError *error)
{
    Arena *arena = prober->task->arena;
    const Question *question = prober->question;
    Scenario *scenario = scenario_copy(scratch, prober->scenario);
    Plan plan;
    if (!scenario_set_number(scenario, question->axis->option, probe->value, error) ||
        !plan_build(scratch, scenario, question->plan->traffic, &plan, error)) {
        verdict_add_miss(arena, &probe->verdict, MISSED_BY_NOT_STARTING,
                         text_format(arena, "%s", error->message));
        return error->status == KVSIM_BAD_INPUT;
    }
    Windows *windows = windows_for(scratch, prober, &plan);
    const KvsimObserver observer = windows_observer(windows);
    const Replay replay = {.plan = &plan, .policy = question->policy, .observer = &observer};
    const KvsimResult *result = NULL;
    if (!replay_run(arena, &replay, &result, error)) {
        return false;
    }
    KvsimResult *judged = ARENA_NEW(arena, KvsimResult);
    *judged = *result;
    /* The queue of a batch that arrives all at once only shrinks, so the SLO alone decides. */
    judged->overloaded &= !extent_is_one_batch(&prober->answer->floor.extent);
    cJSON *run = json_object(arena);
    replay_to_json(arena, &replay, judged, run);
    probe->result = judged;
    probe->bottleneck = bottleneck_of(&plan.config, judged);
    probe->run = run;
    probe->worst = windows_worst(windows);
    judge_probe(prober, probe);
    return true;
}

static bool try_index(void *context, Tried *tried, KvsimError *error)
{
    Prober *prober = context;
    const SearchAxis *axis = prober->question->axis;
    Probe *probe = ARENA_NEW(prober->task->arena, Probe);
    probe->value = search_axis_value(axis, tried->index);
    Arena *scratch = arena_child(prober->task->scratch);
    const bool replayed = replay_probe(scratch, prober, probe, error);
    arena_destroy(scratch);
    tried->detail = probe;
    tried->passed = (probe->verdict.misses & ~axis->opposed_misses) == 0;
    const double made = (double)++prober->probes_made;
    progress_report(&prober->task->progress, made / MAX(USUAL_PROBES, made + 2));
    return replayed;
}

/* Past the ends of the range, turning the axis changes nothing more. */
static void set_range(Search *search, const Plan *plan, const Extent *extent)
{
    const KvsimConfig *config = &plan->config;
    const double requests = (double)MAX(1, extent->requests);
    double least = 1;
    double most = requests;
    double start = scenario_number(plan->scenario, search->axis->option);
    switch (search->axis->kind) {
    case FIND_REPLICAS:
        most = MIN(requests, MOST_REPLICAS_TRIED);
        break;
    case FIND_KV_BLOCKS:
        most = ceil((double)extent->tokens / config->engine.block_size) +
               requests * (config->engine.state_blocks + 1);
        most = MAX(2 * most, (double)config->engine.max_model_len / config->engine.block_size + 1);
        most = MIN(most, (double)KVSIM_MAX_BLOCKS);
        start = (double)FIRST_POOL_IN_LONGEST_PROMPTS * extent->longest_prompt_tokens /
                config->engine.block_size;
        break;
    case FIND_RATE_SCALE:
        least = LOWEST_RATE_SCALE;
        most = HIGHEST_RATE_SCALE;
        break;
    case FIND_MAX_CONCURRENCY:
        start = start > 0 ? start : (double)FIRST_CONCURRENCY_PER_REPLICA * config->fleet.replicas;
        break;
    case FIND_CLIENTS:
        most = MIN(requests, MOST_CLIENTS_TRIED);
        break;
    }
    const SearchAxis *axis = search->axis;
    search->easiest = search_axis_index(axis, axis->more_is_harder ? least : most);
    search->hardest = search_axis_index(axis, axis->more_is_harder ? most : least);
    search->start = search_axis_index(axis, start > 0 ? start : 1);
}

static double window_for(const Scenario *scenario, double span_s)
{
    static const double usual_s[] = {3600, 900, 300, 60, 10};
    if (scenario_has(scenario, "slo-window")) {
        return scenario_number(scenario, "slo-window");
    }
    size_t i = 0;
    while (i + 1 < COUNT_OF(usual_s) && span_s < FEWEST_WINDOWS * usual_s[i]) {
        i++;
    }
    return usual_s[i];
}

static bool measure_floor(const Prober *prober, KvsimError *error)
{
    const Question *question = prober->question;
    Answer *answer = prober->answer;
    Plan plan;
    if (!plan_build(prober->task->scratch, prober->scenario, question->plan->traffic, &plan,
                    error)) {
        return false;
    }
    if (question->axis->kind == FIND_KV_BLOCKS) {
        plan.config.engine.kv_blocks = KVSIM_MAX_BLOCKS;
    }
    if (!floor_measure(prober->task->arena, &plan, question->policy, &answer->floor, error)) {
        return false;
    }
    const Extent *extent = &answer->floor.extent;
    const double span_s =
        ns_to_s(extent->last_arrival_ns - extent->first_arrival_ns) * rate_scale_of(plan.scenario);
    const bool has_rate = span_s > 0 && traffic_facts(plan.traffic)->clients == 0;
    answer->window_s = window_for(plan.scenario, span_s);
    answer->requests_per_s = has_rate ? (double)(extent->requests - 1) / span_s : NAN;
    if (json_number_at(answer->floor.run, "requests.offered", 0) == 0) {
        return FAIL(error, "no request is left to judge; check --warmup, --from and --until");
    }
    return has_rate || question->axis->kind != FIND_RATE_SCALE ||
           FAIL(error, "the requests all arrive at once, so there is no rate to scale; spread "
                       "them with --rate, or use --find clients");
}

bool answer_find(const Task *task, const Question *question, Answer *answer, KvsimError *error)
{
    Scenario *scenario = scenario_copy(task->scratch, question->scenario);
    const double step_scale = scenario_number(scenario, "step-time-scale") * question->step_factor;
    Prober prober = {.task = task, .question = question, .scenario = scenario, .answer = answer};
    if (!scenario_set_number(scenario, "step-time-scale", step_scale, error) ||
        !measure_floor(&prober, error)) {
        return false;
    }
    if (answer->floor.out_of_reach) {
        return true;
    }
    Search search = {.axis = question->axis,
                     .looks_beyond = question->step_factor == 1,
                     .context = &prober,
                     .try_index = try_index};
    set_range(&search, question->plan, &answer->floor.extent);
    if (!search_run(task->scratch, &search, error)) {
        return false;
    }
    for (size_t i = 0; i < search.tried.count; i++) {
        VECTOR_PUSH(task->arena, &answer->probes, search.tried.items[i].detail);
    }
    answer->edge = search.answer != NULL ? search.answer->detail : NULL;
    answer->beyond = search.first_miss != NULL ? search.first_miss->detail : NULL;
    return true;
}
