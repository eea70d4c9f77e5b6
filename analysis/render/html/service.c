#include "analysis/render/html/service.h"

#include <math.h>
#include <string.h>

#include "analysis/common/metrics.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

static const char *const TIMES[][2] = {{"ttft_s.", "get their first token within"},
                                       {"client_ttft_s.", "see their first token within"},
                                       {"tpot_s.", "get each further token within"},
                                       {"latency_s.", "are answered in full within"},
                                       {"queue_delay_s.", "leave the queue within"}};

/* "95% of requests get their first token within", or "The prefix hit rate is". */
static const char *opening_of(Arena *arena, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(TIMES); i++) {
        const size_t length = strlen(TIMES[i][0]);
        if (strncmp(path, TIMES[i][0], length) == 0) {
            const char *statistic = path + length;
            return statistic[0] == 'p'
                       ? text_format(arena, "%s%% of requests %s", statistic + 1, TIMES[i][1])
                       : text_format(arena, "%s requests %s",
                                     strcmp(statistic, "max") == 0 ? "All" : "On average,",
                                     TIMES[i][1]);
        }
    }
    return text_format(arena, "The %s is", metric_title(arena, path));
}

const char *service_sentences(Arena *arena, const cJSON *objectives, const cJSON *run)
{
    Text text = {.arena = arena};
    const cJSON *objective = NULL;
    cJSON_ArrayForEach (objective, objectives) {
        const char *path = json_string_at(objective, "path", "");
        ShowFunction *show = metric_shower(path);
        text_add(&text, "%s%s %s (the target is %s).", text.length > 0 ? " " : "",
                 opening_of(arena, path), show(arena, json_number_at(run, path, NAN)),
                 show(arena, json_number_at(objective, "limit", NAN)));
    }
    return text_string(&text);
}
