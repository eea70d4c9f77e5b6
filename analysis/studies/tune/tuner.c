#include "analysis/studies/tune/tuner.h"

#include <math.h>

#include "analysis/common/request_times.h"
#include "analysis/common/units.h"
#include "sim/base/text.h"
#include "sim/timing/step_model.h"
#include "traces/transforms/stream.h"

enum {
    EXCERPT_REQUESTS = 20000,
    USUAL_REPLAYS = 200 /* for the progress bar */
};

/* Where EXCERPT_REQUESTS arrive in the shortest time. */
static bool find_busiest_start(Tuner *tuner, int64_t *start_ns, KvsimError *error)
{
    Arena *scratch = arena_child(tuner->study->arena);
    const KvsimSource source = traffic_timed_source(scratch, tuner->space->traffic);
    int64_t *arrivals_ns = ARENA_ARRAY(scratch, int64_t, EXCERPT_REQUESTS);
    int64_t shortest_ns = INT64_MAX;
    KvsimRequest request;
    KvsimNext next;
    for (int64_t i = 0; (next = source_next(&source, &request, error)) == KVSIM_NEXT_REQUEST; i++) {
        int64_t *oldest_ns = &arrivals_ns[i % EXCERPT_REQUESTS];
        /* Reaching a later start takes time in every replay, so it must be clearly busier. */
        if (i >= EXCERPT_REQUESTS &&
            request.arrival_ns - *oldest_ns < shortest_ns - shortest_ns / 20) {
            shortest_ns = request.arrival_ns - *oldest_ns;
            *start_ns = *oldest_ns;
        }
        *oldest_ns = request.arrival_ns;
    }
    arena_destroy(scratch);
    return next == KVSIM_NEXT_END;
}

bool tuner_init(Tuner *tuner, const Study *study, const Space *space, KvsimError *error)
{
    const Scenario *scenario = space->scenario;
    *tuner = (Tuner){.study = study, .space = space, .error = error};
    if (!slos_read(study->arena, scenario, &tuner->slos, error) ||
        !arrival_span(study->arena, space->traffic, &tuner->span, error)) {
        return false;
    }
    if (tuner->span.requests < 2 * (int64_t)EXCERPT_REQUESTS ||
        traffic_facts(space->traffic)->clients > 0) {
        return true;
    }
    /* --from is in the trace's own time, and cuts each pass of a loop. */
    int64_t start_ns = 0;
    if (scenario_integer(scenario, "loop") <= 1 && !find_busiest_start(tuner, &start_ns, error)) {
        return false;
    }
    tuner->excerpt_requests = EXCERPT_REQUESTS;
    tuner->excerpt_from_s = scenario_number(scenario, "from") +
                            ns_to_s(start_ns) * scenario_number_or(scenario, "rate-scale", 1);
    return true;
}

/* No token comes sooner than one step after the last, and no step beats its fixed cost. */
static const char *bound_on_steps(Arena *arena, const Plan *plan)
{
    const double step_s = step_fixed_cost_s(&plan->config);
    for (size_t i = 0; i < plan->slos.count; i++) {
        const Slo *slo = &plan->slos.items[i];
        if (request_time_of(slo) == TIME_TPOT && step_s > slo->limit &&
            plan->config.engine.num_speculative_tokens == 0) {
            return text_format(arena, "even the shortest step takes %s, above the TPOT target",
                               show_time(arena, step_s));
        }
    }
    return NULL;
}

/* The engine skips less of a replay where ranks step together, and least in a pipeline. */
static double effort_of(const Scenario *scenario)
{
    return scenario_integer(scenario, "pipeline-parallel-size") > 1 ? 5
           : scenario_integer(scenario, "data-parallel-size") > 1   ? 2
                                                                    : 1;
}

static void describe_plan(const Tuner *tuner, const Plan *plan, Blueprint *blueprint)
{
    Arena *arena = tuner->study->arena;
    blueprint->given_size = fleet_size_of(plan);
    blueprint->step_error = plan->hardware.step_error;
    blueprint->effort = MAX(effort_of(plan->scenario),
                            plan->prefillers != NULL ? effort_of(plan->prefillers->scenario) : 0);
    blueprint->gpus = blueprint->cost = blueprint->gpu_cost = fleet_gpus(plan);
    if (tuner->space->is_priced) {
        blueprint->cost = fleet_prices(arena, plan);
        blueprint->gpu_cost.per_replica *= scenario_number(plan->scenario, "gpu-price");
        blueprint->gpu_cost.per_prefiller *=
            plan->prefillers != NULL ? scenario_number(plan->prefillers->scenario, "gpu-price") : 0;
    }
    blueprint->failure = bound_on_steps(arena, plan);
}

/* Settings of the prefillers mean nothing without prefillers. */
static Design without_idle_picks(Arena *scratch, const Space *space, Design design)
{
    Design plain = design;
    for (size_t i = 0; i < space->dimensions.count; i++) {
        if (space->dimensions.items[i].kind == DIMENSION_PREFILL_SETTING) {
            plain.picks[i] = 0;
        }
    }
    Scenario *scenario = NULL;
    return design_equals(&plain, &design) ||
                   (design_scenario(scratch, space, &plain, &scenario, &(KvsimError){0}) &&
                    scenario_integer(scenario, "prefill-replicas") == 0)
               ? plain
               : design;
}

const Blueprint *tuner_blueprint(Tuner *tuner, Design design)
{
    Arena *arena = tuner->study->arena;
    Arena *scratch = arena_child(arena);
    design = without_idle_picks(scratch, tuner->space, design);
    for (size_t i = 0; i < tuner->blueprints.count; i++) {
        if (design_equals(&tuner->blueprints.items[i]->design, &design)) {
            arena_destroy(scratch);
            return tuner->blueprints.items[i];
        }
    }
    Blueprint *blueprint = ARENA_NEW(arena, Blueprint);
    blueprint->design = design;
    Scenario *scenario = NULL;
    Plan plan;
    KvsimError error;
    if (design_scenario(scratch, tuner->space, &design, &scenario, &error) &&
        plan_configure(scratch, scenario, &plan, &error)) {
        describe_plan(tuner, &plan, blueprint);
    } else {
        blueprint->failure = text_format(arena, "%s", error.message);
    }
    arena_destroy(scratch);
    tuner->pruned += blueprint->failure != NULL;
    VECTOR_PUSH(arena, &tuner->blueprints, blueprint);
    return blueprint;
}

void tuner_adopt_given(Tuner *tuner, FleetSize size, const Probe *probe)
{
    const Space *space = tuner->space;
    const Blueprint *blueprint = tuner_blueprint(tuner, space_first_design(space));
    bool is_allowed = space->replica_counts.count == 0;
    for (size_t i = 0; i < space->replica_counts.count; i++) {
        is_allowed |= space->replica_counts.items[i] == size.replicas;
    }
    tuner->whole_replays++;
    if (!is_allowed || !space_has_given_design(space) || blueprint->failure != NULL) {
        tuner->other_replays++;
        return;
    }
    Evaluation *evaluation = ARENA_NEW(tuner->study->arena, Evaluation);
    *evaluation = (Evaluation){blueprint, size, .runs_to_end = true, .probe = *probe};
    VECTOR_PUSH(tuner->study->arena, &tuner->evaluations, evaluation);
}

static bool cut_to_excerpt(const Tuner *tuner, Scenario *scenario, KvsimError *error)
{
    return (tuner->excerpt_from_s == 0 ||
            scenario_set_number(scenario, "from", tuner->excerpt_from_s, error)) &&
           scenario_set_number(scenario, "limit", (double)tuner->excerpt_requests, error) &&
           scenario_set(scenario, "warmup", NULL, error) &&
           scenario_set(scenario, "warmup-requests", NULL, error);
}

bool evaluation_plan(Arena *arena, const Tuner *tuner, const Evaluation *evaluation, Plan *plan,
                     KvsimError *error)
{
    const Blueprint *blueprint = evaluation->blueprint;
    const Conditions conditions = evaluation->conditions;
    Scenario *scenario = NULL;
    return design_scenario(arena, tuner->space, &blueprint->design, &scenario, error) &&
           fleet_size_apply(evaluation->size, scenario, error) &&
           steps_scale(scenario, step_factor_at(blueprint->step_error, conditions.speed), error) &&
           (!conditions.on_excerpt || cut_to_excerpt(tuner, scenario, error)) &&
           plan_build(arena, scenario, tuner->space->traffic, plan, error);
}

static int64_t requests_of(const Tuner *tuner, const Evaluation *evaluation)
{
    return evaluation->conditions.on_excerpt ? tuner->excerpt_requests : tuner->span.requests;
}

typedef struct {
    const Tuner *tuner;
    VECTOR(Evaluation *) evaluations;
} PendingEvaluations;

static bool replay_evaluation(void *context, const Task *task, KvsimError *error)
{
    const PendingEvaluations *pending = context;
    Evaluation *evaluation = pending->evaluations.items[task->index];
    Plan plan;
    if (!evaluation_plan(task->scratch, pending->tuner, evaluation, &plan, error)) {
        return probe_not_started(task->arena, error, &evaluation->probe);
    }
    const Replay replay = {.plan = &plan, .policy = plan.config.policy, .threads = task->threads};
    const int64_t stop_within =
        evaluation->runs_to_end ? 0 : requests_of(pending->tuner, evaluation);
    return probe_run(task->arena, &replay, stop_within, &evaluation->probe, error) ||
           probe_not_started(task->arena, error, &evaluation->probe);
}

static const Evaluation *find_evaluation(const Tuner *tuner, const Evaluation *wanted)
{
    for (size_t i = tuner->evaluations.count; i > 0; i--) {
        const Evaluation *made = tuner->evaluations.items[i - 1];
        if (made->blueprint == wanted->blueprint && made->size.replicas == wanted->size.replicas &&
            made->size.prefillers == wanted->size.prefillers &&
            made->conditions.on_excerpt == wanted->conditions.on_excerpt &&
            made->conditions.speed == wanted->conditions.speed &&
            (!wanted->runs_to_end || made->probe.stopped_after == 0)) {
            return made;
        }
    }
    return NULL;
}

void tuner_replay_all(Tuner *tuner, const Evaluation *wanted, size_t count, const Evaluation **done)
{
    const Study *study = tuner->study;
    PendingEvaluations pending = {.tuner = tuner};
    for (size_t i = 0; i < count; i++) {
        done[i] = find_evaluation(tuner, &wanted[i]);
        if (done[i] == NULL) {
            Evaluation *fresh = ARENA_NEW(study->arena, Evaluation);
            *fresh = wanted[i];
            fresh->probe = (Probe){.verdict = {MISSED_BY_NOT_STARTING, .excess = INFINITY}};
            done[i] = fresh;
            VECTOR_PUSH(study->arena, &pending.evaluations, fresh);
            VECTOR_PUSH(study->arena, &tuner->evaluations, fresh);
        }
    }
    const Tasks tasks = {.count = pending.evaluations.count,
                         .threads = scenario_integer(study->scenario, "jobs"),
                         .context = &pending,
                         .work = replay_evaluation};
    tuner->failed =
        tuner->failed || (tasks.count > 0 && !tasks_run(study->arena, &tasks, tuner->error));
    for (size_t i = 0; i < pending.evaluations.count; i++) {
        const Evaluation *evaluation = pending.evaluations.items[i];
        const int64_t requests = evaluation->probe.result != NULL ? requests_of(tuner, evaluation)
                                                                  : evaluation->probe.stopped_after;
        const double share = (double)requests / (double)tuner->span.requests;
        tuner->whole_replays += share;
        tuner->effort += share * evaluation->blueprint->effort;
    }
    const double made = (double)tuner->evaluations.count;
    progress_report(&study->progress, made / (made + USUAL_REPLAYS));
}

const Evaluation *tuner_replay(Tuner *tuner, Evaluation wanted)
{
    const Evaluation *done = NULL;
    tuner_replay_all(tuner, &wanted, 1, &done);
    return done;
}
