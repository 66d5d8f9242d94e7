// The Python module `bm_sensors.core.native`. `bm_sensors/core/native.pyi` has its types.
//
// The bindings are headers, so that pybind11 is compiled once. The other files need no Python.

#include <pybind11/pybind11.h>

#include "caster/bindings.hpp"
#include "motion/bindings.hpp"
#include "sensing/bindings.hpp"
#include "truth/bindings.hpp"

PYBIND11_MODULE(native, module) {
  bind_truth(module);
  bind_motion(module);
  bind_sensing(module);
  bind_caster(module);
}
