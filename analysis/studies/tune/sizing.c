/* How many replicas of one design to replay. Declared in tuner.h. */
#include <math.h>

#include "analysis/studies/capacity/pair_search.h"
#include "analysis/studies/capacity/search.h"
#include "analysis/studies/tune/tuner.h"

enum {
    MAX_NEARBY_ROUNDS = 10
};

/* A fleet this far within its limits is not near the smallest that meets them. */
static const double ROOMY_EXCESS = 0.25;

/* The search runs over places, from 1, in the list of the counts that are allowed. */
typedef struct {
    Tuner *tuner;
    Evaluation evaluation;
} Sizer;

static int64_t last_place(const Tuner *tuner)
{
    const size_t listed = tuner->space->replica_counts.count;
    return listed > 0 ? (int64_t)listed : MIN(tuner->span.all_requests, MAX_REPLICAS_TRIED);
}

static int64_t count_at(const Tuner *tuner, int64_t place)
{
    const Space *space = tuner->space;
    return space->replica_counts.count > 0 && place > 0 ? space->replica_counts.items[place - 1]
                                                        : place;
}

/* Of the largest count up to that one; 0 if there is none. */
static int64_t place_up_to(const Tuner *tuner, double count)
{
    int64_t place = last_place(tuner);
    if (tuner->space->replica_counts.count == 0) {
        return (int64_t)MAX(0, MIN(count, (double)place));
    }
    while (place > 0 && (double)count_at(tuner, place) > count) {
        place--;
    }
    return place;
}

static bool try_size(void *context, FleetSize size, Verdict *verdict, KvsimError *error)
{
    (void)error;
    Sizer *sizer = context;
    sizer->evaluation.size = size;
    *verdict = tuner_replay(sizer->tuner, sizer->evaluation)->probe.verdict;
    return !sizer->tuner->failed;
}

static bool try_place(void *context, Tried *tried, KvsimError *error)
{
    (void)error;
    Sizer *sizer = context;
    sizer->evaluation.size.replicas = count_at(sizer->tuner, -tried->index);
    const Evaluation *evaluation = tuner_replay(sizer->tuner, sizer->evaluation);
    tried->detail = evaluation;
    tried->verdict = evaluation->probe.verdict;
    return !sizer->tuner->failed;
}

static bool has_two_way_objective(const Tuner *tuner, const SearchAxis *axis)
{
    bool has = false;
    for (size_t i = 0; i < tuner->slos.count; i++) {
        has |= (slo_miss_kind(&tuner->slos.items[i]) & axis->two_way_misses) != 0;
    }
    return has;
}

static const Evaluation *size_replicas(Arena *scratch, Sizer *sizer, SizeStart how)
{
    Tuner *tuner = sizer->tuner;
    const int64_t start = MAX(1, place_up_to(tuner, (double)sizer->evaluation.size.replicas));
    sizer->evaluation.size.replicas = count_at(tuner, start);
    const bool has_much_margin =
        how == SIZE_DOWN_FROM &&
        tuner_replay(tuner, sizer->evaluation)->probe.verdict.excess < ROOMY_EXCESS;
    AxisSearch search = {.axis = search_axis_find("replicas"),
                         .easiest = how == SIZE_DOWN_FROM ? -start : -last_place(tuner),
                         .start = -start,
                         .hardest = -1,
                         .starts_near = how != SIZE_FROM_AFAR && !has_much_margin,
                         .context = sizer,
                         .try_index = try_place};
    search.effort = has_two_way_objective(tuner, search.axis) ? SEARCH_CAREFUL : SEARCH_QUICK;
    axis_search_run(scratch, &search, tuner->error);
    const Tried *best = search.answer != NULL ? search.answer : search.closest;
    return best->detail != NULL ? best->detail : tuner_replay(tuner, sizer->evaluation);
}

/* With the decoders as they are, until one prefiller fewer misses. */
static const Evaluation *drop_prefillers(Tuner *tuner, const Evaluation *best)
{
    for (int64_t step = MAX(1, best->size.prefillers / 4); step > 0 && evaluation_passes(best);) {
        Evaluation fewer = *best;
        fewer.size.prefillers -= step;
        const Evaluation *tried = fewer.size.prefillers > 0 ? tuner_replay(tuner, fewer) : NULL;
        if (evaluation_passes(tried)) {
            best = tried;
        } else {
            step /= 2;
        }
    }
    return best;
}

/* From a size near the answer, grows whichever side helps more. That is far less work than a search
 * of pairs, as replays that miss stop early. Returns false if it does not soon meet the SLO. */
static bool grow_nearby(Tuner *tuner, Evaluation *wanted)
{
    const Evaluation *at = tuner_replay(tuner, *wanted);
    for (int round = 0; round < MAX_NEARBY_ROUNDS && !evaluation_passes(at); round++) {
        Evaluation grown[2] = {*wanted, *wanted};
        grown[0].size = grown[1].size = at->size;
        grown[0].size.prefillers += MAX(1, at->size.prefillers / 4);
        grown[1].size.replicas += MAX(1, at->size.replicas / 4);
        const Evaluation *done[2];
        tuner_replay_all(tuner, grown, COUNT_OF(grown), done);
        const size_t better = evaluation_passes(done[0]) && evaluation_passes(done[1])
                                  ? evaluation_cost(done[1]) < evaluation_cost(done[0])
                                  : done[1]->probe.verdict.excess < done[0]->probe.verdict.excess;
        at = done[better];
    }
    wanted->size = evaluation_passes(at) ? at->size : wanted->size;
    return evaluation_passes(at);
}

const Evaluation *tuner_size(Tuner *tuner, const Blueprint *blueprint, Conditions conditions,
                             FleetSize start, SizeStart how)
{
    Arena *scratch = arena_child(tuner->study->arena);
    Sizer sizer = {tuner, {.blueprint = blueprint, .size = start, .conditions = conditions}};
    const bool varies_prefillers = start.prefillers > 0 && !tuner->space->fixes_prefillers;
    const bool varies_both = varies_prefillers && tuner->space->replica_counts.count == 0;
    if (varies_both && how == SIZE_FROM_NEAR && grow_nearby(tuner, &sizer.evaluation)) {
        how = SIZE_DOWN_FROM;
    }
    if (varies_both && how != SIZE_DOWN_FROM) {
        const FleetRates *rates =
            blueprint->cost.per_prefiller > 0 && blueprint->cost.per_replica > 0 ? &blueprint->cost
                                                                                 : &blueprint->gpus;
        const PairSearch pairs = {
            rates->per_replica, rates->per_prefiller, start, last_place(tuner), &sizer, try_size};
        FleetSize found = {0};
        pair_search_run(scratch, &pairs, &found, tuner->error);
        sizer.evaluation.size = found.replicas > 0 ? found : start;
        how = SIZE_DOWN_FROM;
    }
    const Evaluation *best = size_replicas(scratch, &sizer, how);
    arena_destroy(scratch);
    return varies_prefillers ? drop_prefillers(tuner, best) : best;
}

FleetSize tuner_size_below(const Tuner *tuner, const Blueprint *blueprint, const FleetRates *rates,
                           double cost, double prefill_share)
{
    if (blueprint->failure != NULL || rates->per_replica <= 0) {
        return (FleetSize){0};
    }
    const double budget = cost * (1 - 1e-9) - rates->shared;
    double prefillers = (double)blueprint->given_size.prefillers;
    if (prefillers > 0 && !tuner->space->fixes_prefillers && rates->per_prefiller > 0) {
        const double min_decoders_cost = rates->per_replica * (double)count_at(tuner, 1);
        prefillers = MAX(1, MIN(round(budget * prefill_share / rates->per_prefiller),
                                floor((budget - min_decoders_cost) / rates->per_prefiller)));
    }
    const double replicas =
        floor((budget - prefillers * rates->per_prefiller) / rates->per_replica);
    return (FleetSize){count_at(tuner, place_up_to(tuner, replicas)), (int64_t)prefillers};
}

double evaluation_prefill_share(const Evaluation *evaluation)
{
    const FleetRates *rates = &evaluation->blueprint->gpu_cost;
    return evaluation->size.prefillers == 0
               ? 0.5
               : share_of(rates->per_prefiller * (double)evaluation->size.prefillers,
                          fleet_total(rates, evaluation->size));
}

FleetSize tuner_size_like(const Tuner *tuner, const Blueprint *blueprint,
                          const Evaluation *evaluation)
{
    const double gpu_cost = fleet_total(&evaluation->blueprint->gpu_cost, evaluation->size);
    FleetSize size = tuner_size_below(tuner, blueprint, &blueprint->gpu_cost, gpu_cost * (1 + 1e-6),
                                      evaluation_prefill_share(evaluation));
    size.replicas = MAX(size.replicas, count_at(tuner, 1));
    size.prefillers = size.prefillers > 0 ? size.prefillers : blueprint->given_size.prefillers;
    return size;
}
