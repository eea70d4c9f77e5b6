/* The knee of a curve, and the frontier of a cloud of points. */
#ifndef ANALYSIS_STUDIES_SWEEP_SHAPES_H
#define ANALYSIS_STUDIES_SWEEP_SHAPES_H

#include <stdbool.h>
#include <stddef.h>

/* Costs within this ratio count as one. */
#define SAME_COST 1.01

typedef struct {
    double x;
    double badness; /* lower is better */
    size_t id;
} Dot;

/* By x, then by id. */
void dots_sort(Dot *dots, size_t count);

/* Of sorted dots, the last before a curve turns bad, or the first at which it levels off. Take the
 * steepest line from the curve's better end to a dot of its worse half: the knee lies furthest
 * below that line. NULL if no dot does by a tenth of the curve's height. */
const Dot *knee_of(const Dot *dots, size_t count);

/* Of sorted dots whose x is a cost, keeps those that nothing as cheap beats, and returns how many
 * they are. */
size_t frontier_of(Dot *dots, size_t count);

#endif
