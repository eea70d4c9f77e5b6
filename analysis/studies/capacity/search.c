#include "analysis/studies/capacity/search.h"

#include "sim/base/numbers.h"

/* How far to each side of the answer the checks reach. The first is a single index. */
static const double CHECK_FACTORS[] = {1.0001, 1.05, 1.15};

enum {
    SHORT_STRIDES = 3 /* double the load; later ones quadruple it */
};

static const int64_t NO_INDEX = INT64_MIN;

static int64_t within_range(const Search *search, int64_t index)
{
    return MAX(search->easiest, MIN(index, search->hardest));
}

static bool was_tried(const Search *search, int64_t index)
{
    for (size_t i = 0; i < search->tried.count; i++) {
        if (search->tried.items[i].index == index) {
            return true;
        }
    }
    return false;
}

static void record(Arena *arena, Search *search, Tried tried)
{
    VECTOR_PUSH(arena, &search->tried, tried);
    Tried *items = search->tried.items;
    for (size_t i = search->tried.count - 1; i > 0 && items[i - 1].index > tried.index; i--) {
        items[i] = items[i - 1];
        items[i - 1] = tried;
    }
    size_t passing = 0;
    while (passing < search->tried.count && items[passing].passed) {
        passing++;
    }
    search->answer = passing > 0 ? &items[passing - 1] : NULL;
    search->first_miss = passing < search->tried.count ? &items[passing] : NULL;
}

static int64_t unchecked_neighbour(const Search *search, const Tried *from, bool harder)
{
    for (size_t i = 0; i < COUNT_OF(CHECK_FACTORS); i++) {
        const double factor = harder ? CHECK_FACTORS[i] : 1 / CHECK_FACTORS[i];
        const int64_t index =
            within_range(search, search_axis_step(search->axis, from->index, factor));
        if (!was_tried(search, index)) {
            return index;
        }
    }
    return NO_INDEX;
}

static int64_t next_index(const Search *search)
{
    const Tried *answer = search->answer;
    const Tried *miss = search->first_miss;
    const double stride = search->tried.count <= SHORT_STRIDES ? 2 : 4;
    if (answer == NULL) {
        return miss != NULL && miss->index > search->easiest
                   ? within_range(search, search_axis_step(search->axis, miss->index, 1 / stride))
                   : NO_INDEX;
    }
    if (miss == NULL && answer->index < search->hardest) {
        return within_range(search, search_axis_step(search->axis, answer->index, stride));
    }
    if (miss != NULL && miss->index - answer->index > 1) {
        return answer->index + (miss->index - answer->index) / 2;
    }
    const int64_t easier = unchecked_neighbour(search, answer, false);
    return easier == NO_INDEX && miss != NULL && search->looks_beyond
               ? unchecked_neighbour(search, miss, true)
               : easier;
}

bool search_run(Arena *arena, Search *search, KvsimError *error)
{
    int64_t index = within_range(search, search->start);
    for (; index != NO_INDEX; index = next_index(search)) {
        Tried tried = {.index = index};
        if (!search->try_index(search->context, &tried, error)) {
            return false;
        }
        record(arena, search, tried);
    }
    return true;
}
