/* The checks on the measured points. Those that refit something write it to the scratch folder, to
 * be copied over the file of the same name in models/timing/ or docs/. */
#ifndef TESTS_VALIDATE_DATASHEET_H
#define TESTS_VALIDATE_DATASHEET_H

#include "tests/validate/points.h"

void check_shipped_estimate(Validation *validation, const Points *points);
/* Writes efficiency.inc, error_bars.inc, accuracy.svg, and each row's replays in endpoints.csv. */
void check_left_out(Validation *validation, const Points *points);
/* Writes measured_profiles.inc. */
void check_measured_profiles(Validation *validation, const Points *points);
/* `kvsim calibrate` on three points of every `stride`-th deployment, judged on its others. */
void check_three_points(Validation *validation, const Points *points, size_t stride);

void draw_agreement(const Validation *validation, const Points *points, const Means *simulated);

#endif
