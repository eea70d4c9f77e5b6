#include "analysis/studies/run/explanation.h"

#include "analysis/common/units.h"

enum {
    TIME_COLUMNS = 16
};

static void render_explanation(Page *page, const char *policy, const cJSON *explanation)
{
    page_gap(page);
    page_styled(page, STYLE_BOLD, "Request %.0f under %s", json_number_at(explanation, "id", 0),
                policy);
    const double left_out = json_number_at(explanation, "events_left_out", 0);
    const cJSON *events = json_at(explanation, "events");
    const cJSON *event = NULL;
    cJSON_ArrayForEach (event, events) {
        if (event->next == NULL && left_out > 0) {
            page_item(page, TIME_COLUMNS, "", "(%s)",
                      show_counted(page->arena, left_out, "more event"));
        }
        page_item(page, TIME_COLUMNS,
                  text_format(page->arena, "%11.3f s", json_number_at(event, "time_s", 0)), "%s",
                  json_string_at(event, "text", ""));
    }
}

void render_explanations(Page *page, const cJSON *runs)
{
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        const cJSON *explanation = json_at(run, "explanation");
        if (explanation != NULL) {
            render_explanation(page, json_string_at(run, "policy", ""), explanation);
        }
    }
}
