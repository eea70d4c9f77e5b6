#include "analysis/studies/capacity/search.h"

#include <math.h>

#include "sim/base/numbers.h"

#define ONE_STEP 1.0001

/* How far to each side of the edge the checks reach. */
static const double CHECK_FACTORS[] = {ONE_STEP, 1.05, 1.15};
/* The strides away from the start, of which the last repeats. */
static const double NEAR_STRIDES[] = {ONE_STEP, 1.04, 1.15, 1.5, 2, 4};
static const double FAR_STRIDES[] = {2, 2, 2, 2, 2, 4};
static const double SCAN_STRIDES[] = {1.1, 1.2, 1.3, 1.5, 1.5, 2};

/* A miss by this much has no answer next to it. */
static const double FAR_OFF_EXCESS = 3;

enum {
    COUNTS_TRIED_IN_TURN = 16,
    MAX_REFINEMENTS = 12
};

typedef enum {
    GRADE_OVERLOADED, /* it misses something that less load would fix */
    GRADE_CARRIES_LOAD,
    GRADE_MEETS_SLO
} Grade;

static const int64_t NO_INDEX = INT64_MIN;

/* After an error every value misses, so that the search runs out by itself. */
typedef struct {
    Arena *arena;
    AxisSearch *search;
    KvsimError *error;
    bool failed;
} Searcher;

static int64_t within_range(const AxisSearch *search, int64_t index)
{
    return MAX(search->easiest, MIN(index, search->hardest));
}

static int64_t stepped(const AxisSearch *search, int64_t index, double factor)
{
    return within_range(search, search_axis_step(search->axis, index, factor));
}

static Grade grade_of(const AxisSearch *search, const Tried *tried)
{
    const unsigned misses = tried->verdict.misses;
    if (misses == 0) {
        return GRADE_MEETS_SLO;
    }
    return (misses & ~search->axis->two_way_misses) == 0 ? GRADE_CARRIES_LOAD : GRADE_OVERLOADED;
}

/* Tries the value, unless that has been done. The pointer lasts until the next call. */
static const Tried *tried_at(Searcher *searcher, int64_t index)
{
    AxisSearch *search = searcher->search;
    size_t place = 0;
    while (place < search->tried.count && search->tried.items[place].index < index) {
        place++;
    }
    if (place == search->tried.count || search->tried.items[place].index != index) {
        Tried tried = {.index = index};
        if (searcher->failed || !search->try_index(search->context, &tried, searcher->error)) {
            searcher->failed = true;
            tried.verdict = (Verdict){.misses = MISSED_BY_NOT_STARTING, .excess = INFINITY};
        }
        VECTOR_PUSH(searcher->arena, &search->tried, tried);
        for (size_t i = search->tried.count - 1; i > place; i--) {
            search->tried.items[i] = search->tried.items[i - 1];
        }
        search->tried.items[place] = tried;
    }
    return &search->tried.items[place];
}

static bool reaches(Searcher *searcher, int64_t index, Grade grade)
{
    return grade_of(searcher->search, tried_at(searcher, index)) >= grade;
}

static int64_t bisect(Searcher *searcher, int64_t passing, int64_t missing, Grade grade)
{
    while (missing - passing > 1) {
        const int64_t middle = passing + (missing - passing) / 2;
        *(reaches(searcher, middle, grade) ? &passing : &missing) = middle;
    }
    return passing;
}

/* The nearest index to `from` that reaches the grade while the next harder one does not. */
static int64_t edge_from(Searcher *searcher, int64_t from, Grade grade, const double *strides)
{
    const AxisSearch *search = searcher->search;
    const bool goes_harder = reaches(searcher, from, grade);
    for (size_t i = 0; from != (goes_harder ? search->hardest : search->easiest); i++) {
        const double stride = strides[MIN(i, COUNT_OF(FAR_STRIDES) - 1)];
        const int64_t next = stepped(search, from, goes_harder ? stride : 1 / stride);
        if (reaches(searcher, next, grade) != goes_harder) {
            return bisect(searcher, MIN(from, next), MAX(from, next), grade);
        }
        from = next;
    }
    return goes_harder ? from : NO_INDEX;
}

static const Tried *closest_miss(const AxisSearch *search)
{
    const Tried *closest = NULL;
    for (size_t i = search->tried.count; i > 0; i--) {
        const Tried *tried = &search->tried.items[i - 1];
        const int better =
            closest == NULL ? 1 : (int)grade_of(search, tried) - (int)grade_of(search, closest);
        if (better > 0 || (better == 0 && tried->verdict.excess < closest->verdict.excess)) {
            closest = tried;
        }
    }
    return closest;
}

/* Halves the gaps on both sides of the nearest miss, in case an answer hides there. */
static int64_t refine_closest(Searcher *searcher, Grade grade)
{
    const AxisSearch *search = searcher->search;
    for (int i = 0; i < MAX_REFINEMENTS && search->effort != SEARCH_QUICK; i++) {
        const Tried *closest = closest_miss(search);
        const size_t place = (size_t)(closest - search->tried.items);
        const int64_t easier = place > 0 ? closest->index - closest[-1].index : 0;
        const int64_t harder =
            place + 1 < search->tried.count ? closest[1].index - closest->index : 0;
        if (closest->verdict.excess > FAR_OFF_EXCESS || MAX(easier, harder) <= 1) {
            break;
        }
        const int64_t index = closest->index + (harder > 1 && i % 2 == 0 ? harder / 2
                                                : easier > 1             ? -easier / 2
                                                                         : harder / 2);
        if (reaches(searcher, index, grade)) {
            return edge_from(searcher, index, grade, NEAR_STRIDES);
        }
    }
    return NO_INDEX;
}

/* Replicas are few enough to try one by one. Returns the first that reaches the grade. */
static int64_t count_up(Searcher *searcher, int64_t *index, Grade grade)
{
    const AxisSearch *search = searcher->search;
    const bool is_worthwhile =
        search->axis->kind == FIND_REPLICAS && search->effort != SEARCH_QUICK;
    for (int i = 0; is_worthwhile && i<COUNTS_TRIED_IN_TURN && * index> search->easiest; i++) {
        if (reaches(searcher, --*index, grade)) {
            return *index;
        }
    }
    return NO_INDEX;
}

/* A smaller fleet that holds is the better answer, even if the one between does not hold. */
static int64_t look_for_fewer(Searcher *searcher, int64_t edge)
{
    const AxisSearch *search = searcher->search;
    const int64_t reach = search->effort == SEARCH_THOROUGH ? COUNTS_TRIED_IN_TURN : 2;
    int far_off = 0;
    for (int64_t index = edge + 1; index <= MIN(edge + reach, search->hardest) && far_off < 3;
         index++) {
        const Tried *tried = tried_at(searcher, index);
        far_off = tried->verdict.excess > FAR_OFF_EXCESS ? far_off + 1 : 0;
        edge = grade_of(search, tried) >= GRADE_CARRIES_LOAD ? index : edge;
    }
    return edge;
}

/* A limit is of use only if the values within it hold too. */
static int64_t move_to_safe_side(Searcher *searcher, int64_t edge)
{
    const AxisSearch *search = searcher->search;
    for (size_t i = 0; edge != NO_INDEX && i < COUNT_OF(CHECK_FACTORS);) {
        const int64_t easier = stepped(search, edge, 1 / CHECK_FACTORS[i++]);
        if (!reaches(searcher, easier, GRADE_CARRIES_LOAD)) {
            edge = edge_from(searcher, easier, GRADE_CARRIES_LOAD, NEAR_STRIDES);
            i = 0;
        }
    }
    /* These change no answer, but show the reader how sharp the edge is. */
    const bool looks_beyond =
        edge != NO_INDEX && edge < search->hardest && search->effort == SEARCH_THOROUGH;
    for (size_t i = 0; looks_beyond && i < COUNT_OF(CHECK_FACTORS); i++) {
        tried_at(searcher, stepped(search, edge + 1, CHECK_FACTORS[i]));
    }
    return edge;
}

static int64_t find_edge(Searcher *searcher)
{
    const AxisSearch *search = searcher->search;
    int64_t edge = edge_from(searcher, within_range(search, search->start), GRADE_CARRIES_LOAD,
                             search->starts_near ? NEAR_STRIDES : FAR_STRIDES);
    if (edge == NO_INDEX) {
        edge = count_up(searcher, &(int64_t){search->hardest + 1}, GRADE_CARRIES_LOAD);
    }
    if (edge == NO_INDEX) {
        edge = refine_closest(searcher, GRADE_CARRIES_LOAD);
    }
    if (edge == NO_INDEX || search->effort == SEARCH_QUICK) {
        return edge;
    }
    return search->axis->kind == FIND_REPLICAS ? look_for_fewer(searcher, edge)
                                               : move_to_safe_side(searcher, edge);
}

static int64_t find_answer(Searcher *searcher, int64_t edge)
{
    if (edge == NO_INDEX || reaches(searcher, edge, GRADE_MEETS_SLO)) {
        return edge;
    }
    int64_t answer = count_up(searcher, &edge, GRADE_MEETS_SLO);
    if (answer == NO_INDEX) {
        answer = edge_from(searcher, edge, GRADE_MEETS_SLO, SCAN_STRIDES);
    }
    return answer != NO_INDEX ? answer : refine_closest(searcher, GRADE_MEETS_SLO);
}

/* A value that was tried on the way may meet the SLO although none near the edge does. */
static int64_t hardest_met(Searcher *searcher)
{
    const AxisSearch *search = searcher->search;
    for (size_t i = search->tried.count; i > 0; i--) {
        const Tried *tried = &search->tried.items[i - 1];
        if (tried->verdict.misses == 0) {
            return edge_from(searcher, tried->index, GRADE_MEETS_SLO, NEAR_STRIDES);
        }
    }
    return NO_INDEX;
}

bool axis_search_run(Arena *arena, AxisSearch *search, KvsimError *error)
{
    Searcher searcher = {.arena = arena, .search = search, .error = error};
    int64_t answer = find_answer(&searcher, find_edge(&searcher));
    if (answer == NO_INDEX || search->axis->kind == FIND_REPLICAS) {
        answer = hardest_met(&searcher);
    }
    if (answer == NO_INDEX) {
        search->closest = closest_miss(search);
    } else {
        search->answer = tried_at(&searcher, answer);
        search->beyond = answer < search->hardest ? search->answer + 1 : NULL;
    }
    return !searcher.failed;
}
