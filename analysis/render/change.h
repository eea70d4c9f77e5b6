/* How a figure differs from the first policy's. */
#ifndef ANALYSIS_RENDER_CHANGE_H
#define ANALYSIS_RENDER_CHANGE_H

#include "analysis/common/units.h"
#include "analysis/render/page.h"

/* "-12%", or "+3.1 pt" for a share. It is styled where a gate would notice it, and its text is NULL
 * if it rounds to nothing. `path` leads into a run. */
TableCell change_of(Arena *arena, const char *path, ShowFunction *show, double first, double value);

#endif
