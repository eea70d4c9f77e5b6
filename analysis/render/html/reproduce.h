/* The command and the settings that give a result again. */
#ifndef ANALYSIS_RENDER_HTML_REPRODUCE_H
#define ANALYSIS_RENDER_HTML_REPRODUCE_H

#include "analysis/render/html/markup.h"

/* `options` is the selection of the result's command. */
void html_add_reproduction(Html *html, const cJSON *result, const char *options);

#endif
