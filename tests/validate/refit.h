/* Fits constants to measured points.
 *
 * A fit tries thousands of values, and a replay of all the points takes many seconds. So it runs on
 * a surrogate: a closed form of each point's TPOT and TTFT, scaled to equal its replay under the
 * shipped constants. Every figure that is reported comes from real replays. */
#ifndef TESTS_VALIDATE_REFIT_H
#define TESTS_VALIDATE_REFIT_H

#include "tests/validate/points.h"

typedef VECTOR(const MeasuredPoint *) PointSet;

/* Starts from the priors. */
Efficiency refit_efficiency(const Validation *validation, const PointSet *points);
/* Fills the profile's factors on the shipped estimate. */
void refit_profile(const Validation *validation, const PointSet *points, MeasuredProfile *profile);

/* Prints the table of constants. Returns how far the furthest is from the shipped one, in units of
 * its prior's deviation. */
double print_efficiency(FILE *file, const Efficiency *fitted);

#endif
