#include "analysis/studies/tune/descent.h"

#include <math.h>

enum {
    LAYOUT_STARTS = 3,
    OTHER_ROLE_STARTS = 2,
    MAX_SWEEPS = 6,
    /* A search of every point of a space takes this many times the replays that tune may. */
    FULL_SEARCH_FACTOR = 5,
    USUAL_COUNTS = 16,        /* of replicas, that a full search would try */
    CONFIRMATION_REPLAYS = 12 /* kept from the budget for what follows the search */
};

/* The search ends here, in plain replays of all that it searches on. */
static const double MAX_EFFORT = 250;
/* A smaller gain is noise, and no reason to change a setting. */
static const double MIN_GAIN = 0.01;

typedef struct {
    Tuner *tuner;
    Arena *arena;
    const Space *space;
    Conditions conditions;
    Descent descent;
} Climber;

static bool has_answer(const Climber *climber)
{
    return evaluation_passes(climber->descent.best);
}

static bool is_spent(const Climber *climber)
{
    const Tuner *tuner = climber->tuner;
    const double share = tuner->excerpt_requests > 0
                             ? (double)tuner->excerpt_requests / (double)tuner->span.requests
                             : 1;
    return tuner->failed || tuner->effort >= MAX_EFFORT * share;
}

static double excess_of(const Evaluation *evaluation)
{
    return evaluation != NULL ? evaluation->probe.verdict.excess : INFINITY;
}

static void consider(Climber *climber, const Evaluation *evaluation)
{
    Descent *descent = &climber->descent;
    if (descent->best == NULL) {
        descent->best = evaluation;
        return;
    }
    const bool is_better =
        has_answer(climber)
            ? evaluation_passes(evaluation) &&
                  cost_is_lower(evaluation_cost(evaluation), evaluation_cost(descent->best))
            : evaluation_passes(evaluation) || excess_of(evaluation) < excess_of(descent->best);
    if (is_better && has_answer(climber)) {
        VECTOR_PUSH(climber->arena, &descent->contenders, descent->best);
    }
    descent->best = is_better ? evaluation : descent->best;
}

/* While it climbs, the search is after fewer GPUs, and not after the small price of a tier. */
static FleetSize size_to_beat(const Climber *climber, const Blueprint *blueprint, double share,
                              bool with_fewer_gpus)
{
    const Evaluation *best = climber->descent.best;
    const FleetSize cheaper =
        tuner_size_below(climber->tuner, blueprint, &blueprint->cost, evaluation_cost(best), share);
    const FleetSize smaller =
        tuner_size_below(climber->tuner, blueprint, &blueprint->gpu_cost,
                         fleet_total(&best->blueprint->gpu_cost, best->size), share);
    return with_fewer_gpus &&
                   fleet_total(&blueprint->cost, smaller) < fleet_total(&blueprint->cost, cheaper)
               ? smaller
               : cheaper;
}

/* A design to try, and what came of it: NULL if no size of it could beat the best. */
typedef struct {
    Design design;
    double prefill_share;
    const Evaluation *evaluation;
} Move;

typedef VECTOR(Move) Moves;

/* Of listed counts, the middle one halves the list, and the largest rules a design out at once. */
static FleetSize first_size(const Climber *climber, const Blueprint *blueprint)
{
    const Evaluation *nearest = climber->descent.best;
    const size_t listed = climber->space->replica_counts.count;
    FleetSize size = nearest != NULL ? tuner_size_like(climber->tuner, blueprint, nearest)
                                     : blueprint->given_size;
    if (listed > 0) {
        size.replicas = MAX(
            size.replicas,
            climber->space->replica_counts.items[nearest != NULL ? listed - 1 : (listed - 1) / 2]);
    }
    return size;
}

static void size_moves_until_one_passes(Climber *climber, Moves *moves)
{
    for (size_t i = 0; i < moves->count && !has_answer(climber) && !is_spent(climber); i++) {
        const Blueprint *blueprint = tuner_blueprint(climber->tuner, moves->items[i].design);
        if (blueprint->failure == NULL) {
            moves->items[i].evaluation = tuner_size(climber->tuner, blueprint, climber->conditions,
                                                    first_size(climber, blueprint), SIZE_FROM_AFAR);
            consider(climber, moves->items[i].evaluation);
        }
    }
}

/* A fleet that carries the load, but misses on its hit rate, may do better when it is smaller. */
static bool may_pass_smaller(const Evaluation *evaluation)
{
    return (evaluation->probe.verdict.misses & ~(unsigned)MISSED_HIT_RATE) == 0;
}

static void try_moves(Climber *climber, Moves *moves, bool with_fewer_gpus)
{
    size_moves_until_one_passes(climber, moves);
    if (!has_answer(climber)) {
        return;
    }
    Evaluation *wanted = ARENA_ARRAY(climber->arena, Evaluation, moves->count + 1);
    const Evaluation **done = ARENA_ARRAY(climber->arena, const Evaluation *, moves->count + 1);
    Move **movers = ARENA_ARRAY(climber->arena, Move *, moves->count + 1);
    size_t count = 0;
    for (size_t i = 0; i < moves->count && !is_spent(climber); i++) {
        Move *move = &moves->items[i];
        const Blueprint *blueprint = tuner_blueprint(climber->tuner, move->design);
        const FleetSize size =
            size_to_beat(climber, blueprint, move->prefill_share, with_fewer_gpus);
        move->evaluation = NULL;
        if (size.replicas > 0) {
            movers[count] = move;
            wanted[count++] = (Evaluation){blueprint, size, .conditions = climber->conditions};
        }
    }
    tuner_replay_all(climber->tuner, wanted, count, done);
    /* The one with the most margin is the likeliest to shrink furthest. The others are tried again
     * if the search comes back to them. */
    const Evaluation *roomiest = NULL;
    for (size_t i = 0; i < count; i++) {
        const Evaluation *evaluation = done[i];
        if (!evaluation_passes(evaluation) && may_pass_smaller(evaluation)) {
            evaluation = tuner_size(climber->tuner, evaluation->blueprint, climber->conditions,
                                    evaluation->size, SIZE_DOWN_FROM);
        }
        movers[i]->evaluation = evaluation;
        if (evaluation_passes(evaluation) && excess_of(evaluation) <= excess_of(roomiest)) {
            roomiest = evaluation;
        }
    }
    if (roomiest != NULL) {
        consider(climber, tuner_size(climber->tuner, roomiest->blueprint, climber->conditions,
                                     roomiest->size, SIZE_DOWN_FROM));
    }
    for (size_t i = 0; i < count; i++) {
        if (evaluation_passes(movers[i]->evaluation)) {
            consider(climber, movers[i]->evaluation);
        }
    }
}

/* The first move is where the climb stands. Returns whether it went elsewhere. */
static bool take_best_move(Climber *climber, Moves *moves, Move *at)
{
    const Evaluation *before = climber->descent.best;
    try_moves(climber, moves, true);
    const Evaluation *best = climber->descent.best;
    if (best != before && has_answer(climber)) {
        *at = (Move){best->blueprint->design, evaluation_prefill_share(best), best};
        return true;
    }
    const Move *nearest = moves->items;
    for (size_t i = 1; i < moves->count; i++) {
        const double to_beat =
            excess_of(nearest->evaluation) * (nearest == moves->items ? 1 - MIN_GAIN : 1);
        nearest = excess_of(moves->items[i].evaluation) < to_beat ? &moves->items[i] : nearest;
    }
    *at = *nearest;
    return nearest != moves->items;
}

static Moves moves_along(const Climber *climber, Move at, size_t dimension)
{
    Moves moves = {0};
    VECTOR_PUSH(climber->arena, &moves, at);
    for (size_t i = 0; i < climber->space->dimensions.items[dimension].alternatives.count; i++) {
        Move move = {at.design, at.prefill_share, NULL};
        move.design.picks[dimension] = (int)i;
        if ((int)i != at.design.picks[dimension]) {
            VECTOR_PUSH(climber->arena, &moves, move);
        }
    }
    return moves;
}

static bool is_disaggregated(Climber *climber, const Move *move)
{
    return tuner_blueprint(climber->tuner, move->design)->given_size.prefillers > 0;
}

static bool balance_roles(Climber *climber, Move *at)
{
    bool moved = false;
    const bool can_move = is_disaggregated(climber, at) && !climber->space->fixes_prefillers;
    for (double step = 0.25; can_move && has_answer(climber) && step > 0.03; step /= 2) {
        Moves moves = {0};
        VECTOR_PUSH(climber->arena, &moves, *at);
        VECTOR_PUSH(climber->arena, &moves,
                    (Move){at->design, MAX(0, at->prefill_share - step), NULL});
        VECTOR_PUSH(climber->arena, &moves,
                    (Move){at->design, MIN(1, at->prefill_share + step), NULL});
        moved |= take_best_move(climber, &moves, at);
    }
    return moved;
}

/* Goes round the dimensions until none of them helps. */
static Move climb(Climber *climber, Move at, bool keeps_layout)
{
    const size_t count = climber->space->dimensions.count;
    size_t unhelpful = 0;
    for (size_t i = 0; unhelpful <= count && i < MAX_SWEEPS * (count + 1) && !is_spent(climber);
         i++) {
        const size_t dimension = (i + count) % (count + 1);
        const Evaluation *before = climber->descent.best;
        bool moved = false;
        if (dimension == count) {
            moved = balance_roles(climber, &at);
        } else {
            const DimensionKind kind = climber->space->dimensions.items[dimension].kind;
            Moves moves = moves_along(climber, at, dimension);
            moved = kind != DIMENSION_ROLES && (kind != DIMENSION_LAYOUT || !keeps_layout) &&
                    take_best_move(climber, &moves, &at);
        }
        /* At a new price to beat, even the dimension that led there is open again. */
        unhelpful = climber->descent.best != before ? 0 : moved ? 1 : unhelpful + 1;
    }
    return at;
}

static size_t dimension_of_kind(const Space *space, DimensionKind kind)
{
    size_t i = 0;
    while (i < space->dimensions.count && space->dimensions.items[i].kind != kind) {
        i++;
    }
    return i;
}

/* Takes the nearest miss out of the moves; NULL if none was replayed. */
static const Evaluation *take_nearest(Moves *moves, Move *taken)
{
    Move *nearest = NULL;
    for (size_t i = 0; i < moves->count; i++) {
        Move *move = &moves->items[i];
        if (move->evaluation != NULL &&
            (nearest == NULL || excess_of(move->evaluation) < excess_of(nearest->evaluation))) {
            nearest = move;
        }
    }
    *taken = nearest != NULL ? *nearest : (Move){0};
    if (nearest != NULL) {
        nearest->evaluation = NULL;
    }
    return taken->evaluation;
}

/* Settings that suit one layout can hide the worth of another, so the nearest get climbs of their
 * own. */
static void climb_from_layouts(Climber *climber, Move from, int starts, bool keeps_layout)
{
    const size_t layout = dimension_of_kind(climber->space, DIMENSION_LAYOUT);
    Moves moves = {0};
    if (layout < climber->space->dimensions.count) {
        moves = moves_along(climber, from, layout);
    } else {
        VECTOR_PUSH(climber->arena, &moves, from);
    }
    try_moves(climber, &moves, true);
    Move start;
    for (int i = 0; i < starts && take_nearest(&moves, &start) != NULL; i++) {
        const Move end = climb(climber, start, keeps_layout || i > 0);
        if (end.evaluation != NULL) {
            VECTOR_PUSH(climber->arena, &climber->descent.contenders, end.evaluation);
        }
    }
}

static Move best_move(const Climber *climber)
{
    const Evaluation *best = climber->descent.best;
    return (Move){best->blueprint->design, evaluation_prefill_share(best), best};
}

/* What is left to save is in the price of tiers, or on other GPUs. */
static void trim(Climber *climber)
{
    for (size_t i = 0; i < climber->space->dimensions.count; i++) {
        Moves moves = moves_along(climber, best_move(climber), i);
        const Blueprint *best = climber->descent.best->blueprint;
        size_t kept = 0;
        for (size_t k = 0; k < moves.count; k++) {
            const Blueprint *blueprint = tuner_blueprint(climber->tuner, moves.items[k].design);
            if (blueprint->cost.per_replica != best->cost.per_replica ||
                blueprint->cost.shared != best->cost.shared) {
                moves.items[kept++] = moves.items[k];
            }
        }
        moves.count = kept;
        try_moves(climber, &moves, false);
    }
}

static double design_count(const Space *space)
{
    double count = 1;
    for (size_t i = 0; i < space->dimensions.count; i++) {
        count *= (double)space->dimensions.items[i].alternatives.count;
    }
    return count;
}

size_t descent_replay_budget(const Tuner *tuner)
{
    const Space *space = tuner->space;
    const size_t counts =
        space->replica_counts.count > 0 ? space->replica_counts.count : USUAL_COUNTS;
    return space->is_narrowed
               ? (size_t)MIN(design_count(space) * (double)counts / FULL_SEARCH_FACTOR, MAX_POINTS)
               : SIZE_MAX;
}

static Design design_at(const Space *space, size_t number)
{
    Design design = {0};
    for (size_t i = 0; i < space->dimensions.count; i++) {
        const size_t count = space->dimensions.items[i].alternatives.count;
        design.picks[i] = (int)(number % count);
        number /= count;
    }
    return design;
}

static size_t distance_between(const Space *space, const Design *one, const Design *other)
{
    size_t distance = 0;
    for (size_t i = 0; i < space->dimensions.count; i++) {
        distance += one->picks[i] != other->picks[i];
    }
    return distance;
}

/* Spends the rest of the budget on the designs that the climb passed by, the nearest first. Where
 * the replicas are fixed, one replay for each design is all that a full search would take. */
static void try_the_rest(Climber *climber, Move end)
{
    const Space *space = climber->space;
    const size_t count = design_count(space) <= MAX_POINTS ? (size_t)design_count(space) : 0;
    const size_t budget = space->replica_counts.count == 1 || !has_answer(climber)
                              ? SIZE_MAX
                              : descent_replay_budget(climber->tuner);
    for (size_t distance = 1; distance <= space->dimensions.count; distance++) {
        for (size_t number = 0; number < count && !is_spent(climber) &&
                                tuner_replay_count(climber->tuner) + CONFIRMATION_REPLAYS < budget;
             number++) {
            Move move = {design_at(space, number), end.prefill_share, NULL};
            if (distance_between(space, &move.design, &end.design) == distance) {
                const Evaluation *before = climber->descent.best;
                try_moves(climber, &(Moves){&move, 1, 1}, false);
                if (climber->descent.best != before && has_answer(climber)) {
                    climb(climber, best_move(climber), false);
                }
            }
        }
    }
}

Descent descent_run(Tuner *tuner)
{
    const Space *space = tuner->space;
    Climber climber = {tuner, tuner->study->arena, space,
                       .conditions = {.on_excerpt = tuner->excerpt_requests > 0}};
    Move first = {space_first_design(space), 0.5, NULL};
    size_moves_until_one_passes(&climber, &(Moves){&first, 1, 1});
    climber.descent.first = first.evaluation;
    const Move end = climb(&climber, first, false);
    if (space->is_narrowed) {
        try_the_rest(&climber, end);
    } else if (has_answer(&climber)) {
        climb_from_layouts(&climber, end, LAYOUT_STARTS, true);
    }
    const size_t roles = dimension_of_kind(space, DIMENSION_ROLES);
    if (roles < space->dimensions.count && has_answer(&climber)) {
        Move other = best_move(&climber);
        other.design.picks[roles] = 1 - other.design.picks[roles];
        climb_from_layouts(&climber, other, OTHER_ROLE_STARTS, false);
    }
    if (has_answer(&climber)) {
        trim(&climber);
    }
    return climber.descent;
}
