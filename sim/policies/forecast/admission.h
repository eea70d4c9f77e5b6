/* Refuses arrivals, low priority first, when the forecast says that the pool will overflow.
 *
 * Pressure is the expected wait for blocks over what the SLO allows, or the queue's length over its
 * limit. The highest priority is refused at a pressure of 1, and the lowest sooner. With neither an
 * SLO nor a queue limit, nothing is refused. */
#ifndef SIM_POLICIES_FORECAST_ADMISSION_H
#define SIM_POLICIES_FORECAST_ADMISSION_H

#include "sim/policies/forecast/urgency.h"

typedef struct Admission Admission;

extern const KvsimPart common_admission;

KvsimVerdict admission_decide(const Admission *admission, const Urgency *urgency,
                              const KvsimJob *job);

#endif
