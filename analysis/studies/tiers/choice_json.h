/* The tiers study's verdict, as its result holds it. */
#ifndef ANALYSIS_STUDIES_TIERS_CHOICE_JSON_H
#define ANALYSIS_STUDIES_TIERS_CHOICE_JSON_H

#include "analysis/studies/tiers/choice.h"

void choice_to_json(const TierCandidates *candidates, const TierChoice *choice, cJSON *result);

#endif
