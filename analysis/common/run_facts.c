#include "analysis/common/run_facts.h"

const char *policy_name_of(const cJSON *entry)
{
    return json_string_at(entry, "policy", "?");
}

const cJSON *run_while_active(const cJSON *run)
{
    return json_at(run, "active") != NULL ? json_at(run, "active") : run;
}

bool run_has_slo(const cJSON *run)
{
    return cJSON_GetArraySize(json_at(run, "slo")) > 0;
}

bool run_meets_slo(const cJSON *run)
{
    const cJSON *objectives = json_at(run, "slo");
    bool meets = run_has_slo(run);
    const cJSON *objective = NULL;
    cJSON_ArrayForEach (objective, objectives) {
        meets &= cJSON_IsTrue(json_at(objective, "met")) != 0;
    }
    return meets;
}

bool run_is_overloaded(const cJSON *run)
{
    return cJSON_IsTrue(json_at(run, "overloaded"));
}

double run_lost_requests(const cJSON *run)
{
    return json_number_at(run, "requests.offered", 0) -
           json_number_at(run, "requests.completed", 0);
}
