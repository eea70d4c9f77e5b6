/* The headroom study's verdict, as its result holds it. */
#ifndef ANALYSIS_STUDIES_HEADROOM_ADVICE_JSON_H
#define ANALYSIS_STUDIES_HEADROOM_ADVICE_JSON_H

#include "analysis/studies/headroom/advice.h"

void advice_to_json(Arena *arena, const HeadroomAdvice *advice, cJSON *result);

#endif
