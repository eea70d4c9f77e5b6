#include "analysis/studies/sweep/shapes.h"

#include <math.h>
#include <stdlib.h>

#include "sim/base/numbers.h"

#define MIN_BEND 0.1

static int by_x(const void *first, const void *second)
{
    const Dot *a = first;
    const Dot *b = second;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a->id > b->id) - (a->id < b->id);
}

void dots_sort(Dot *dots, size_t count)
{
    if (count > 1) {
        qsort(dots, count, sizeof *dots, by_x);
    }
}

static double height_of(const Dot *dots, size_t count)
{
    double min = INFINITY;
    double max = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        min = fmin(min, dots[i].badness);
        max = fmax(max, dots[i].badness);
    }
    return max - min;
}

/* How much worse `far` is than `near`, for each unit of x between them. */
static double climb_between(const Dot *near, const Dot *far)
{
    return (far->badness - near->badness) / fabs(far->x - near->x);
}

const Dot *knee_of(const Dot *dots, size_t count)
{
    if (count < 3) {
        return NULL;
    }
    const double height = height_of(dots, count);
    const bool starts_well = dots[0].badness <= dots[count - 1].badness;
    const Dot *good = starts_well ? dots : dots + count - 1;
    const Dot *bad = starts_well ? dots + count - 1 : dots;
    for (const Dot *dot = dots; dot < dots + count; dot++) {
        if (dot->badness - good->badness > height / 2 &&
            climb_between(good, dot) > climb_between(good, bad)) {
            bad = dot;
        }
    }
    const Dot *knee = NULL;
    double deepest = MIN_BEND * height;
    for (const Dot *dot = MIN(good, bad) + 1; dot < MAX(good, bad); dot++) {
        const double depth =
            good->badness + climb_between(good, bad) * fabs(dot->x - good->x) - dot->badness;
        if (depth > deepest) {
            deepest = depth;
            knee = dot;
        }
    }
    return knee;
}

size_t frontier_of(Dot *dots, size_t count)
{
    size_t kept = 0;
    for (size_t next = 0; next < count;) {
        Dot best = dots[next++];
        for (const double limit = best.x * SAME_COST; next < count && dots[next].x <= limit;
             next++) {
            best = dots[next].badness < best.badness ? dots[next] : best;
        }
        if (kept == 0 || best.badness < dots[kept - 1].badness) {
            dots[kept++] = best;
        }
    }
    return kept;
}
