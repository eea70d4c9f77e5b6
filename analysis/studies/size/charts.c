#include "analysis/studies/size/charts.h"

#include "analysis/render/html/chart.h"
#include "sim/base/numbers.h"

static void draw_size(Html *html, const cJSON *result)
{
    static const Portion budget[] = {{"the whole GPU", "total_bytes", "neutral"},
                                     {"KV cache", "kv_bytes", "c0"},
                                     {"recurrent states", "state_bytes", "c0"},
                                     {"weights", "weight_bytes", "c1"},
                                     {"LoRA slots", "adapter_bytes", "c1"},
                                     {"draft model", "draft_bytes", "c1"},
                                     {"device headroom", "headroom_bytes", "c5"},
                                     {"activation reserve", "activation_bytes", "c5"},
                                     {"CUDA graphs", "cudagraph_bytes", "c5"},
                                     {"runtime", "runtime_bytes", "c5"}};
    static const Portion needs[] = {{"weights", "weight_bytes", "c1"},
                                    {"KV cache of the demand", "kv_bytes_within_windows", "c0"},
                                    {"fixed state", "state_bytes", "c5"}};
    html_open_section(html, "The memory budget", "halves");
    bars_of_portions(html, "Where a GPU's memory goes", json_at(result, "memory"), budget,
                     COUNT_OF(budget), show_bytes);
    bars_of_portions(html, "What the whole model needs", result, needs, COUNT_OF(needs),
                     show_bytes);
    html_close_section(html);
}

const StudyPage size_page = {.question = "Does the model fit?", .charts = draw_size};
