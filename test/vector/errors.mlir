// RUN: pyopt %s --split-input-file --verify-diagnostics --lower-vector-ops

func.func @position_out_of_range(%v: vector<2x3xf32>) {
  // expected-error @+1 {{expected position attribute #2}}
  %0 = vector.extract %v[1, 3] : f32 from vector<2x3xf32>
  return
}

// -----

func.func @window_out_of_range(%v: vector<4xf32>) {
  // expected-error @+1 {{to lie within [0, 4)}}
  %0 = vector.extract_strided_slice %v {offsets = [3], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>
  return
}

// -----

func.func @kind_of_another_type(%v: vector<4xf32>) {
  // expected-error @+1 {{unsupported reduction type 'f32' for kind 'xor'}}
  %0 = vector.reduction <xor>, %v : vector<4xf32> into f32
  return
}

// -----

#dot = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
func.func @unequal_extents(%a: vector<4xf32>, %b: vector<3xf32>, %x: f32) {
  // expected-error @+1 {{invalid contracting or batch dimension map}}
  %0 = vector.contract #dot %a, %b, %x : vector<4xf32>, vector<3xf32> into f32
  return
}

// -----

func.func @strided_rows(%m: memref<8xf32, strided<[2]>>, %i: index) {
  // expected-error @+1 {{most minor memref dim must have unit stride}}
  %0 = vector.load %m[%i] : memref<8xf32, strided<[2]>>, vector<2xf32>
  return
}

// -----

func.func @broadcasting_write(%m: memref<8xf32>, %i: index, %v: vector<2xf32>) {
  // expected-error @+1 {{should not have broadcast dimensions}}
  vector.transfer_write %v, %m[%i] {permutation_map = affine_map<(i) -> (0)>} : vector<2xf32>, memref<8xf32>
  return
}

// -----

func.func @scalable(%v: vector<2x[4]xf32>) {
  // expected-error @+1 {{which has no native form}}
  %0 = vector.transpose %v, [1, 0] : vector<2x[4]xf32> to vector<[4]x2xf32>
  return
}

// -----

func.func @too_large_to_unroll(%v: vector<1000000x1000000xf32>) {
  // expected-error @+1 {{of over 65535 elements}}
  %0 = vector.transpose %v, [1, 0] : vector<1000000x1000000xf32> to vector<1000000x1000000xf32>
  return
}

// -----

func.func @reinterpreting_read(%m: memref<8xi8>, %i: index, %pad: i8) {
  // expected-error @+1 {{cannot move 'vector<2xf32>' as elements of type 'i8'}}
  %0 = vector.transfer_read %m[%i], %pad : memref<8xi8>, vector<2xf32>
  return
}
