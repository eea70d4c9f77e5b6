#include "analysis/sweep/shapes.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_BEND 0.1
#define SAME_COST 1.01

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

const Dot *knee_of(const Dot *dots, size_t count)
{
    if (count < 3 || dots[count - 1].x == dots[0].x) {
        return NULL;
    }
    double least = INFINITY;
    double most = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        least = fmin(least, dots[i].badness);
        most = fmax(most, dots[i].badness);
    }
    const Dot *last = &dots[count - 1];
    const double slope = (last->badness - dots->badness) / (last->x - dots->x);
    const Dot *knee = NULL;
    double deepest = LEAST_BEND * (most - least);
    for (const Dot *dot = dots + 1; dot < last; dot++) {
        const double depth = dots->badness + slope * (dot->x - dots->x) - dot->badness;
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
