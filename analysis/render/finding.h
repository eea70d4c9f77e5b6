/* How a sizing study's text opens: its finding, and what that rests on. */
#ifndef ANALYSIS_RENDER_FINDING_H
#define ANALYSIS_RENDER_FINDING_H

#include "analysis/render/page.h"

enum {
    BASIS_INDENT = 12
};

/* The result's "finding", and a gap. */
void render_finding_first(Page *page, const cJSON *result);
/* The traffic, one replica and the step times, of a result that has been through plan_describe().
 */
void render_basis(Page *page, const cJSON *result, double requests);

#endif
