/* Step times from a GPU's datasheet: each operator's work, at the share of the peak that its
 * kernels reach. */
#ifndef MODELS_TIMING_ESTIMATE_H
#define MODELS_TIMING_ESTIMATE_H

#include "models/timing/costs.h"
#include "models/timing/operators.h"

/* How far engines fall short of a datasheet. A constant may be for an engine, a vendor, a
 * generation, a number format or a kind of layer, but never for one model or one card. */
typedef struct {
#define CONSTANT(name, prior, deviation, fitted) double name;
#include "models/timing/efficiency.inc"
#undef CONSTANT
} Efficiency;

/* The fit to measured servers. `make validate` repeats it. */
extern const Efficiency FITTED_EFFICIENCY;

StepCosts estimate_costs(const Operators *operators, const Efficiency *efficiency);

#endif
