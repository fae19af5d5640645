#include "ops/random.h"

#include <cmath>
#include <numbers>

#include "ops/operands.h"
#include "ops/primitives.h"
#include "ops/state.h"

namespace graphc {
namespace {

absl::StatusOr<Tensor> U64Scalar(uint64_t value) {
  return Tensor::FromValues<uint64_t>({}, {value});
}

Value Threefry(Value key, Value counters) {
  key = ExpectType(key, {DType::kU64, {}}, "a random key");
  return AddPrimitive(Prim::kRandomBits, {BroadcastTo(key, counters.shape()), counters});
}

// A reshaped vector would be stored, where this fuses into its user.
Value RowMajorIndex(GraphBuilder& builder, const Shape& shape) {
  if (shape.empty()) return builder.Scalar(DType::kI64, 0);
  Value index = Iota(builder, shape, -1);
  Dim stride = 1;
  // A shape of too high a rank fails at once, and must not be copied for each of its axes.
  for (int64_t axis = std::ssize(shape) - 2; axis >= 0 && index.ok(); --axis) {
    stride *= shape[axis + 1];
    const Value along_axis = Iota(builder, shape, axis);
    index = index + along_axis * DimValue(builder, stride, DType::kI64);
  }
  return index;
}

int SignificantBits(DType dtype) {
  if (dtype == DType::kBF16) return 8;
  if (dtype == DType::kF16) return 11;
  return dtype == DType::kF32 ? 24 : 53;
}

bool HoldsRange(DType dtype, int64_t lowest, int64_t highest) {
  const int value_bits = std::min(8 * ByteWidth(dtype) - IsSigned(dtype), 63);
  const int64_t max = INT64_MAX >> (63 - value_bits);
  return highest <= max && lowest >= (IsSigned(dtype) ? -max - 1 : 0);
}

bool IsProbability(double p) { return p >= 0 && p <= 1; }

}  // namespace

Value RandomKey(GraphBuilder& builder, uint64_t seed) { return builder.Constant(U64Scalar(seed)); }

Value DeriveKey(Value key, Value index) {
  if (!IsInteger(index.dtype()) || index.rank() != 0) {
    return Refuse(key, "DeriveKey takes an integer scalar, not ", index.type());
  }
  // These counters go down from the top, away from those of elements.
  return Threefry(key, Not(Cast(index, DType::kU64)));
}

RandomStream::RandomStream(GraphBuilder& builder, uint64_t seed, const std::string& name) {
  if (builder.graph().HasNode(name + "/seed")) {
    run_key_ = builder.Fail(Invalid("there is already a random stream named '", name, "'"));
    return;
  }
  const Value key = builder.Variable(name + "/seed", U64Scalar(seed), /*trainable=*/false);
  const Value step = builder.Variable(name + "/step", I64({}), 0, /*trainable=*/false);
  run_key_ = DeriveKey(key, Assign(step, step + 1));
}

Value RandomStream::NextKey() {
  if (!run_key_.ok()) return run_key_;
  return DeriveKey(run_key_, run_key_.builder()->Constant(U64Scalar(key_count_++)));
}

Value RandomBits(Value key, const Shape& shape) {
  if (!key.ok()) return key;
  return Threefry(key, Cast(RowMajorIndex(*key.builder(), shape), DType::kU64));
}

Value RandomUniform(Value key, const TensorType& type) {
  if (!IsFloat(type.dtype)) return Refuse(key, "RandomUniform gives floats, not ", type);
  const bool is_f64 = type.dtype == DType::kF64;
  const Value bits = Cast(RandomBits(key, type.shape), is_f64 ? DType::kU64 : DType::kU32);
  // With no more bits than the type holds, nothing rounds up to 1.
  const int kept = SignificantBits(type.dtype);
  const Value top = ShiftRight(bits, ScalarLike(bits, (is_f64 ? 64 : 32) - kept));
  const Value whole = Cast(top, is_f64 ? DType::kI64 : DType::kI32);  // Converts faster if signed.
  return Cast(Cast(whole, WideType(type.dtype)) * std::ldexp(1, -kept), type.dtype);
}

Value RandomNormal(Value key, const TensorType& type) {
  if (!IsFloat(type.dtype)) return Refuse(key, "RandomNormal gives floats, not ", type);
  if (!key.ok()) return key;
  const auto uniform = [&](int index) {
    return RandomUniform(DeriveKey(key, key.builder()->Scalar(DType::kI64, index)),
                         {WideType(type.dtype), type.shape});
  };
  // The Box-Muller transform.
  const Value radius = Sqrt(Log(1 - uniform(0)) * -2);
  return Cast(radius * Cos(uniform(1) * (2 * std::numbers::pi)), type.dtype);
}

Value RandomIntegers(Value key, const TensorType& type, int64_t low, int64_t high) {
  if (!IsInteger(type.dtype) || low >= high || !HoldsRange(type.dtype, low, high - 1)) {
    return Refuse(key, "RandomIntegers: [", low, ", ", high, ") is not a range of integers in ",
                  type.dtype);
  }
  if (!key.ok()) return key;
  const Value first = key.builder()->Constant(U64Scalar(low));
  const Value count = key.builder()->Constant(U64Scalar(static_cast<uint64_t>(high) - low));
  return Cast(Rem(RandomBits(key, type.shape), count) + first, type.dtype);
}

Value RandomBernoulli(Value key, const Shape& shape, double probability) {
  if (!IsProbability(probability)) {
    return Refuse(key, "a probability must be in [0, 1], not ", probability);
  }
  const Value bits = Cast(RandomBits(key, shape), DType::kU32);
  const double true_values = std::round(std::ldexp(probability, 32));
  return true_values == 0 ? Less(bits, ScalarLike(bits, 0))
                          : LessEqual(bits, ScalarLike(bits, true_values - 1));
}

Value Dropout(Value x, double rate, std::optional<Value> key) {
  if (!IsFloat(x.dtype())) return Refuse(x, "Dropout takes only floats, not ", x.type());
  if (!IsProbability(rate)) return Refuse(x, "Dropout's rate must be in [0, 1], not ", rate);
  if (!key || rate == 0) return x;
  if (rate == 1) return FullLike(x, 0);
  const Value dropped = RandomBernoulli(*key, x.shape(), rate);
  const Value scaled = Cast(Widened(x) * (1 / (1 - rate)), x.dtype());
  return Select(dropped, ScalarLike(x, 0), scaled);
}

}  // namespace graphc
