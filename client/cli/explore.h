/* snapfs explore */
#pragma once

#include "client/cli/show.h"

performer request_explore;
