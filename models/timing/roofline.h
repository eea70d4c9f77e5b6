/* The simpler estimate that profiles of schema 1 correct. It is frozen, so that such a profile
 * keeps giving the same times when it is rescaled to another deployment. */
#ifndef MODELS_TIMING_ROOFLINE_H
#define MODELS_TIMING_ROOFLINE_H

#include "models/deployment.h"

KvsimStepModel roofline_estimate(const Deployment *deployment, bool async_scheduling);

#endif
