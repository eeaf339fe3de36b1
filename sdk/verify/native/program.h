// A small linear program, by the dual simplex method: the least of a line over the part of a box
// where some other lines are at most 0. It only finds multipliers, which a bound then tries.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

#include "numbers.h"

namespace search {

// Its variables go from 0 to 1. A line is their slopes, and then its value where they are all 0.
class Program {
 public:
  void start(const Numbers& objective) {
    width_ = objective.size();
    table_ = objective;
    scales_.clear();
  }

  // The table holds its slack, which is not negative.
  void constrain(const Numbers& line) {
    double size = 1e-300;
    for (std::size_t j = 0; j + 1 < width_; ++j) size += std::abs(line[j]);
    scales_.push_back(1 / std::max(size, 1e-9 * std::abs(line.back())));
    for (const double each : line) table_.push_back(-each * scales_.back());
  }

  // Returns a lower bound, which is the least unless it is above `enough`.
  double solve(double enough) {
    const std::size_t count = width_ - 1, rows = scales_.size();
    labels_.resize(count + rows);
    std::iota(labels_.begin(), labels_.end(), 0);
    is_mirrored_.assign(count, false);
    for (std::size_t j = 0; j < count; ++j) {
      if (at(0, j) < 0) mirror_column(j);
    }
    ray_ = 0;
    for (std::size_t turn = 0; turn < 4 * (count + rows) && at(0, count) <= enough; ++turn) {
      const std::size_t row = most_violated();
      if (row == 0) break;
      std::size_t column = count;
      for (std::size_t j = 0; j < count; ++j) {
        if (at(row, j) > 1e-7 &&
            (column == count || at(0, j) * at(row, column) < at(0, column) * at(row, j))) {
          column = j;
        }
      }
      if (column == count) {  // No point is left, so the bound rises without end along this row.
        ray_row_ = row;
        ray_ = (2 * enough - at(0, count)) / -at(row, count);
        return 2 * enough;
      }
      pivot(row, column);
    }
    return at(0, count);
  }

  // After `solve`: one for each constraint, and a point where the least is.
  Numbers multipliers() const {
    const std::size_t count = width_ - 1;
    Numbers found(scales_.size());
    for (std::size_t j = 0; j < count; ++j) {
      if (labels_[j] >= count) found[labels_[j] - count] = at(0, j) - ray_ * at(ray_row_, j);
    }
    const std::size_t basic = ray_ > 0 ? labels_[count + ray_row_ - 1] : 0;
    if (basic >= count) found[basic - count] = ray_;
    for (std::size_t k = 0; k < found.size(); ++k) found[k] = std::max(found[k], 0.0) * scales_[k];
    return found;
  }

  Numbers point() const {
    const std::size_t count = width_ - 1;
    Numbers found(count);
    for (std::size_t k = count; k < labels_.size(); ++k) {
      if (labels_[k] < count) found[labels_[k]] = std::clamp(at(k - count + 1, count), 0.0, 1.0);
    }
    for (std::size_t i = 0; i < count; ++i) found[i] = is_mirrored_[i] ? 1 - found[i] : found[i];
    return found;
  }

 private:
  // Row 0 is the objective, and each other one a basic variable, in terms of those that are 0.
  double& at(std::size_t row, std::size_t column) { return table_[row * width_ + column]; }
  double at(std::size_t row, std::size_t column) const { return table_[row * width_ + column]; }

  // From here on the table has 1 - x in the place of x.
  void mirror_column(std::size_t j) {
    for (std::size_t row = 0; row <= scales_.size(); ++row) {
      at(row, width_ - 1) += at(row, j);
      at(row, j) = -at(row, j);
    }
    is_mirrored_[labels_[j]].flip();
  }

  // The row of a variable that is below 0, after any that is above 1 is mirrored; or 0.
  std::size_t most_violated() {
    const std::size_t count = width_ - 1;
    std::size_t worst = 0;
    for (std::size_t row = 1; row <= scales_.size(); ++row) {
      if (const std::size_t label = labels_[count + row - 1]; label < count && at(row, count) > 1) {
        for (std::size_t j = 0; j <= count; ++j) at(row, j) = (j == count ? 1 : 0) - at(row, j);
        is_mirrored_[label].flip();
      }
      if (at(row, count) < (worst == 0 ? -1e-9 : at(worst, count))) worst = row;
    }
    return worst;
  }

  void pivot(std::size_t row, std::size_t column) {
    const double inverse = 1 / at(row, column);
    for (std::size_t j = 0; j < width_; ++j) at(row, j) *= -inverse;
    at(row, column) = inverse;
    for (std::size_t other = 0; other <= scales_.size(); ++other) {
      if (other == row) continue;
      const double factor = std::exchange(at(other, column), 0);
      for (std::size_t j = 0; factor != 0 && j < width_; ++j) at(other, j) += factor * at(row, j);
    }
    std::swap(labels_[column], labels_[width_ - 2 + row]);
  }

  std::size_t width_ = 1, ray_row_ = 0;
  double ray_ = 0;
  Numbers table_, scales_;
  std::vector<std::size_t> labels_;  // The variable of each column, and then of each basic row.
  std::vector<bool> is_mirrored_;
};

}  // namespace search
