// ouroboros.train._descent: gradient steps on a table's rows, for input curves and the layers after
// them. A step of so small a network takes a tenth of the time that torch needs to set one up,
// which is what lets the trainer try dozens of settings. design.py lays out the parameters.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "products.h"

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

namespace py = pybind11;

namespace descent {
namespace {

template <class Number>
using Array = py::array_t<Number, py::array::c_style>;
using Floats = std::vector<float>;

constexpr std::size_t kTile = 32;  // Rows that go through the layers together.

// One feature of an input: a parameter for each knot, and one for a missing value. If it `rises`,
// those after the first are the logarithms of its steps.
struct Curve {
  std::size_t input, first, knots;
  bool rises;
};

struct Layer {
  std::size_t inputs, outputs;  // Padded.
  std::size_t first;            // Its weights, as [inputs][outputs], and then its biases.
};

enum class Loss { kSquares, kBinary, kClasses };

// The rows of `Array<float> forces`, each with a number for every parameter.
enum Force : std::size_t {
  kLow,  // After a step, it is held between these two.
  kHigh,
  kRate,   // Its share of the learning rate.
  kDecay,  // The share that it loses in a step, for a rate of 1.
  kBase,   // The loss has ridge * (parameter - base)^2 / 2,
  kRidge,
  kSmooth,  // and smooth * (that difference - the next parameter's)^2 / 2.
  kLasso,  // Of the first weight that reads a feature: the loss has lasso * the length of them all.
  kForces
};

// Weights that have decayed to almost nothing would make every step slow.
class FlushedSubnormals {
#if defined(__SSE2__)
 public:
  FlushedSubnormals() { _mm_setcsr(saved_ | 0x8040); }
  ~FlushedSubnormals() { _mm_setcsr(saved_); }
  FlushedSubnormals(const FlushedSubnormals&) = delete;
  FlushedSubnormals& operator=(const FlushedSubnormals&) = delete;

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

// Within 1e-4, and with no call, so that it runs on vectors.
inline float quick_tanh(float z) {
  const float x = std::min(std::max(z, -4.97F), 4.97F), s = x * x;
  return x * (135135 + s * (17325 + s * (378 + s))) / (135135 + s * (62370 + s * (3150 + s * 28)));
}

// One thread uses it at a time.
class Model {
 public:
  // A row's place along an input is the number of a knot, and the share of the way to the next.
  // Targets are (rows, 2 * outputs): the least and the most that are right. A class is in the
  // first.
  Model(const std::vector<std::array<std::size_t, 4>>& curves,
        const std::vector<std::size_t>& widths, bool smooth, int loss, Array<float> places,
        Array<float> targets)
      : smooth_(smooth),
        loss_(static_cast<Loss>(loss)),
        outputs_(widths.back()),
        places_(std::move(places)),
        targets_(std::move(targets)),
        inputs_(static_cast<std::size_t>(places_.shape(1))) {
    for (const auto& [input, first, knots, rises] : curves) {
      curves_.push_back({input, first, knots, rises != 0});
      size_ = first + knots + 1;
    }
    size_ = padded(size_ + 1);  // A row that is missing reads one more, times 0.
    table_.resize(size_);
    std::size_t inputs = padded(curves.size());
    values_.emplace_back(kTile * inputs);
    for (const std::size_t width : widths) {
      layers_.push_back({inputs, padded(width), size_});
      size_ += (inputs + 1) * padded(width);
      inputs = padded(width);
      values_.emplace_back(kTile * inputs);
    }
    slopes_ = values_;
    gradient_.resize(size_);
    transposed_.resize(size_);
  }

  // (picks, outputs)
  Array<float> outputs(const Array<float>& parameters, const Array<std::int64_t>& picks) {
    confirm(parameters.size() == py::ssize_t_cast(size_), picks);
    const auto count = static_cast<std::size_t>(picks.size());
    Array<float> found({count, outputs_});
    float* to = found.mutable_data();
    const py::gil_scoped_release release;
    with_vectors([&](auto vectors) {
      draw_curves(parameters.data());
      for (std::size_t first = 0; first < count; first += kTile) {
        const std::size_t rows = std::min(kTile, count - first);
        forward(vectors, parameters.data(), picks.data() + first, rows);
        for (std::size_t r = 0; r < rows; ++r) {
          to = std::copy_n(&values_.back()[r * layers_.back().outputs], outputs_, to);
        }
      }
    });
    return found;
  }

  // A step of Adam for each row of `picks`, after `done` earlier ones. The rows of `state` are the
  // parameters, the mean gradient and the mean of its square.
  void descend(Array<float>& state, const Array<float>& forces, const Array<std::int64_t>& picks,
               const Floats& rates, std::size_t done) {
    const auto batch = static_cast<std::size_t>(picks.shape(1));
    confirm(state.size() == py::ssize_t_cast(3 * size_) && batch % kTile == 0 &&
                forces.size() == py::ssize_t_cast(kForces * size_) &&
                picks.shape(0) == py::ssize_t_cast(rates.size()),
            picks);
    float* const parameters = state.mutable_data();
    const py::gil_scoped_release release;
    [[maybe_unused]] const FlushedSubnormals quick{};
    with_vectors([&](auto vectors) {
      for (std::size_t step = 0; step < rates.size(); ++step) {
        draw_curves(parameters);
        transpose(parameters);
        std::fill(gradient_.begin(), gradient_.end(), 0.0F);
        for (std::size_t first = 0; first < batch; first += kTile) {
          const std::int64_t* rows = picks.data() + step * batch + first;
          forward(vectors, parameters, rows, kTile);
          start_slopes(rows, 1 / static_cast<float>(batch));
          backward(vectors, rows);
        }
        add_forces(parameters, forces.data());
        move(parameters, forces.data(), rates[step], static_cast<double>(done + step + 1));
      }
    });
  }

 private:
  static std::size_t padded(std::size_t count) { return (count + kPad - 1) / kPad * kPad; }

  void confirm(bool fits, const Array<std::int64_t>& picks) const {
    const auto is_row = [&](std::int64_t row) { return 0 <= row && row < places_.shape(0); };
    if (!fits || !std::all_of(picks.data(), picks.data() + picks.size(), is_row)) {
      throw py::value_error("the arrays do not fit the model");
    }
  }

  const float* place_of(std::int64_t row) const {
    return places_.data() + static_cast<std::size_t>(row) * inputs_;
  }

  void draw_curves(const float* parameters) {
    std::copy_n(parameters, table_.size(), table_.begin());
    for (const Curve& curve : curves_) {
      for (std::size_t k = curve.first + 1; curve.rises && k < curve.first + curve.knots; ++k) {
        table_[k] = table_[k - 1] + std::exp(parameters[k]);
      }
    }
  }

  void transpose(const float* parameters) {
    for (const auto& [inputs, outputs, first] : layers_) {
      for (std::size_t j = 0; j < outputs; ++j) {
        for (std::size_t i = 0; i < inputs; ++i) {
          transposed_[first + j * inputs + i] = parameters[first + i * outputs + j];
        }
      }
    }
  }

  template <class V>
  void forward(V /*vectors*/, const float* parameters, const std::int64_t* rows,
               std::size_t count) {
    for (std::size_t r = 0; r < count; ++r) __builtin_prefetch(place_of(rows[r]));
    for (std::size_t r = 0; r < count; ++r) {
      const float* places = place_of(rows[r]);
      float* feature = &values_[0][r * layers_[0].inputs];
      for (const Curve& curve : curves_) {
        const auto knot = static_cast<std::int32_t>(places[curve.input]);
        const float* at = table_.data() + curve.first + knot;
        *feature++ = at[0] + (at[1] - at[0]) * (places[curve.input] - static_cast<float>(knot));
      }
    }
    for (std::size_t k = 0; k < layers_.size(); ++k) {
      const auto& [inputs, outputs, first] = layers_[k];
      Floats& sums = values_[k + 1];
      for (std::size_t r = 0; r < kTile; ++r) {
        for (std::size_t j = 0; j < outputs; ++j) {
          sums[r * outputs + j] = parameters[first + inputs * outputs + j];
        }
      }
      V::add_product({values_[k].data(), inputs, 1}, parameters + first, kTile, inputs, outputs,
                     sums.data());
      if (k + 1 == layers_.size()) break;
      for (float& sum : sums) sum = smooth_ ? quick_tanh(sum) : std::max(sum, 0.0F);
    }
  }

  // The slope of the loss along each output.
  void start_slopes(const std::int64_t* rows, float weight) {
    const std::size_t stride = layers_.back().outputs;
    for (std::size_t r = 0; r < kTile; ++r) {
      const float* output = &values_.back()[r * stride];
      const float* least = targets_.data() + static_cast<std::size_t>(rows[r]) * 2 * outputs_;
      float* slope = &slopes_.back()[r * stride];
      if (loss_ == Loss::kClasses) {
        const float top = *std::max_element(output, output + outputs_);
        float total = 0;
        for (std::size_t j = 0; j < outputs_; ++j) total += slope[j] = std::exp(output[j] - top);
        for (std::size_t j = 0; j < outputs_; ++j)
          slope[j] = (slope[j] / total - least[j]) * weight;
        continue;
      }
      for (std::size_t j = 0; j < outputs_; ++j) {
        const float said = loss_ == Loss::kBinary ? 1 / (1 + std::exp(-output[j])) : output[j];
        slope[j] = (said - std::min(std::max(said, least[j]), least[outputs_ + j])) * weight;
      }
    }
  }

  template <class V>
  void backward(V /*vectors*/, const std::int64_t* rows) {
    for (std::size_t k = layers_.size(); k-- > 0;) {
      const auto& [inputs, outputs, first] = layers_[k];
      const float* after = slopes_[k + 1].data();
      V::add_product({values_[k].data(), 1, inputs}, after, inputs, kTile, outputs,
                     &gradient_[first]);
      float* biases = &gradient_[first + inputs * outputs];
      for (std::size_t r = 0; r < kTile; ++r) {
        for (std::size_t j = 0; j < outputs; ++j) biases[j] += after[r * outputs + j];
      }
      Floats& before = slopes_[k];
      std::fill(before.begin(), before.end(), 0.0F);
      V::add_product({after, outputs, 1}, &transposed_[first], kTile,
                     k + 1 == layers_.size() ? outputs_ : outputs, inputs, before.data());
      const float* value = values_[k].data();
      for (std::size_t n = 0; k > 0 && n < before.size(); ++n) {
        before[n] *= smooth_ ? 1 - value[n] * value[n] : static_cast<float>(value[n] > 0);
      }
    }
    for (std::size_t r = 0; r < kTile; ++r) {
      const float* places = place_of(rows[r]);
      const float* slope = &slopes_[0][r * layers_[0].inputs];
      for (const Curve& curve : curves_) {
        const auto knot = static_cast<std::int32_t>(places[curve.input]);
        float* at = gradient_.data() + curve.first + knot;
        const float next = *slope * (places[curve.input] - static_cast<float>(knot));
        at[0] += *slope++ - next;
        at[1] += next;
      }
    }
  }

  void add_forces(const float* parameters, const float* forces) {
    for (const Curve& curve : curves_) {  // A step raises every later knot.
      float later = 0;
      for (std::size_t k = curve.first + curve.knots; curve.rises && k-- > curve.first;) {
        later += gradient_[k];
        gradient_[k] = k == curve.first ? later : later * (table_[k] - table_[k - 1]);
      }
    }
    const float *base = forces + kBase * size_, *ridge = forces + kRidge * size_;
    const float *smooth = forces + kSmooth * size_, *lasso = forces + kLasso * size_;
    for (std::size_t k = 0; k + 1 < table_.size(); ++k) {
      const float off = parameters[k] - base[k];
      const float pull = smooth[k] * (off - (parameters[k + 1] - base[k + 1]));
      gradient_[k] += ridge[k] * off + pull;
      gradient_[k + 1] -= pull;
    }
    const auto& [inputs, outputs, first] = layers_[0];
    for (std::size_t at = first; at < first + inputs * outputs; at += outputs) {
      std::array<float, kPad> squares{};
      for (std::size_t j = 0; j < outputs; j += kPad) {
        for (std::size_t n = 0; n < kPad; ++n) {
          squares[n] += parameters[at + j + n] * parameters[at + j + n];
        }
      }
      float total = 1e-8F;
      for (const float part : squares) total += part;
      const float pull = lasso[at] / std::sqrt(total);
      for (std::size_t j = 0; j < outputs; ++j) gradient_[at + j] += pull * parameters[at + j];
    }
  }

  void move(float* __restrict state, const float* __restrict forces, float rate, double steps) {
    const auto mean_scale = static_cast<float>(1 / (1 - std::pow(0.9, steps)));
    const auto square_scale = static_cast<float>(1 / (1 - std::pow(0.99, steps)));
    const float* __restrict gradient = gradient_.data();
    const std::size_t size = size_;
    float* __restrict means = state + size;
    float* __restrict squares = means + size;
    for (std::size_t k = 0; k < size; ++k) {
      means[k] += 0.1F * (gradient[k] - means[k]);
      squares[k] += 0.01F * (gradient[k] * gradient[k] - squares[k]);
      const float step = means[k] * mean_scale / (std::sqrt(squares[k] * square_scale) + 1e-8F);
      const float moved = state[k] - rate * (forces[kRate * size + k] * step +
                                             forces[kDecay * size + k] * state[k]);
      state[k] = std::min(std::max(moved, forces[kLow * size + k]), forces[kHigh * size + k]);
    }
  }

  bool smooth_;  // Whether the activation is tanh, and not ReLU.
  Loss loss_;
  std::size_t outputs_;
  Array<float> places_, targets_;
  std::size_t inputs_;
  std::vector<Curve> curves_;
  std::vector<Layer> layers_;
  std::size_t size_ = 0;  // Of all parameters.
  Floats table_, gradient_, transposed_;
  std::vector<Floats> values_, slopes_;  // For a tile: of the features, and of each layer.
};

}  // namespace
}  // namespace descent

PYBIND11_MODULE(_descent, module) {
  using descent::Array;
  using descent::Model;
  py::class_<Model>(module, "Model")
      .def(py::init<const std::vector<std::array<std::size_t, 4>>&, const std::vector<std::size_t>&,
                    bool, int, Array<float>, Array<float>>())
      .def("outputs", &Model::outputs)
      .def("descend", &Model::descend, py::arg("state").noconvert(), py::arg("forces"),
           py::arg("picks"), py::arg("rates"), py::arg("done"));
}
