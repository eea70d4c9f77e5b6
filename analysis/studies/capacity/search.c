#include "analysis/studies/capacity/search.h"

#include "sim/base/numbers.h"

/* How far to each side of the answer the checks reach. The first is a single notch. */
static const double CHECK_FACTORS[] = {1.0001, 1.05, 1.15};

enum {
    SHORT_STRIDES = 3 /* double the load; later ones quadruple it */
};

static const int64_t NO_NOTCH = INT64_MIN;

static int64_t within_range(const Search *search, int64_t notch)
{
    return MAX(search->easiest, MIN(notch, search->hardest));
}

static bool was_tried(const Search *search, int64_t notch)
{
    for (size_t i = 0; i < search->tried.count; i++) {
        if (search->tried.items[i].notch == notch) {
            return true;
        }
    }
    return false;
}

static void record(Arena *arena, Search *search, Tried tried)
{
    VECTOR_PUSH(arena, &search->tried, tried);
    Tried *items = search->tried.items;
    for (size_t i = search->tried.count - 1; i > 0 && items[i - 1].notch > tried.notch; i--) {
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
        const int64_t notch = within_range(search, knob_turn(search->knob, from->notch, factor));
        if (!was_tried(search, notch)) {
            return notch;
        }
    }
    return NO_NOTCH;
}

static int64_t next_notch(const Search *search)
{
    const Tried *answer = search->answer;
    const Tried *miss = search->first_miss;
    const double stride = search->tried.count <= SHORT_STRIDES ? 2 : 4;
    if (answer == NULL) {
        return miss != NULL && miss->notch > search->easiest
                   ? within_range(search, knob_turn(search->knob, miss->notch, 1 / stride))
                   : NO_NOTCH;
    }
    if (miss == NULL && answer->notch < search->hardest) {
        return within_range(search, knob_turn(search->knob, answer->notch, stride));
    }
    if (miss != NULL && miss->notch - answer->notch > 1) {
        return answer->notch + (miss->notch - answer->notch) / 2;
    }
    const int64_t easier = unchecked_neighbour(search, answer, false);
    return easier == NO_NOTCH && miss != NULL && search->looks_beyond
               ? unchecked_neighbour(search, miss, true)
               : easier;
}

bool search_run(Arena *arena, Search *search, KvsimError *error)
{
    int64_t notch = within_range(search, search->start);
    for (; notch != NO_NOTCH; notch = next_notch(search)) {
        Tried tried = {.notch = notch};
        if (!search->try_notch(search->context, &tried, error)) {
            return false;
        }
        record(arena, search, tried);
    }
    return true;
}
