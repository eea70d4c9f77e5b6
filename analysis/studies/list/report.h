/* The results of the `list` commands as tables. */
#ifndef ANALYSIS_STUDIES_LIST_REPORT_H
#define ANALYSIS_STUDIES_LIST_REPORT_H

#include "analysis/render/page.h"

void list_render_gpus(Page *page, const cJSON *result);
void list_render_models(Page *page, const cJSON *result);
void list_render_policies(Page *page, const cJSON *result);
void list_render_routers(Page *page, const cJSON *result);
void list_render_formats(Page *page, const cJSON *result);

#endif
