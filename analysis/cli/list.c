#include "analysis/studies/list/list.h"
#include "analysis/cli/command.h"
#include "analysis/studies/list/report.h"

const Command command_list_gpus = {
    .name = "list gpus",
    .summary = "list the GPUs that --gpu knows by name",
    .examples = "kvsim list gpus\nkvsim list gpus --json\n",
    .options = "output",
    .study = list_gpus,
    .render = list_render_gpus,
};

const Command command_list_models = {
    .name = "list models",
    .summary = "list the models that --model knows by name",
    .examples = "kvsim list models\nkvsim list models --json\n",
    .options = "output",
    .study = list_models,
    .render = list_render_models,
};

const Command command_list_policies = {
    .name = "list policies",
    .summary = "list the policies, their components and their parameters",
    .examples = "kvsim list policies\nkvsim list policies --json\n",
    .options = "plugin output",
    .study = list_policies,
    .render = list_render_policies,
};

const Command command_list_routers = {
    .name = "list routers",
    .summary = "list the routers and their parameters",
    .examples = "kvsim list routers\nkvsim list routers --json\n",
    .options = "plugin output",
    .study = list_routers,
    .render = list_render_routers,
};

const Command command_list_formats = {
    .name = "list formats",
    .summary = "list the trace formats",
    .examples = "kvsim list formats\nkvsim list formats --json\n",
    .options = "output",
    .study = list_formats,
    .render = list_render_formats,
};
