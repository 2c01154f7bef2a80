// RUN: pyopt %s --canonicalize | filecheck %s --check-prefix=IR
// RUN: pyopt %s --run | filecheck %s
// RUN: pyopt %s --canonicalize --run | filecheck %s
// RUN: pyopt %s --scf-forall-to-for --run | filecheck %s

// IR-LABEL: func @squares
// IR: scf.forall (%{{[^,]*}}) in (4) shared_outs(%{{[^,]*}}) -> (tensor<4xindex>)
func.func @squares(%start: tensor<4xindex>, %other: tensor<4xindex>) -> (tensor<?xindex>, index) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %loose = tensor.cast %start : tensor<4xindex> to tensor<?xindex>
  %squares, %unused = scf.forall (%i, %once) = (0, 2) to (%c4, 3) step (1, 1)
      shared_outs(%out = %loose, %spare = %other) -> (tensor<?xindex>, tensor<4xindex>) {
    %square = arith.muli %i, %i : index
    %value = arith.addi %square, %once : index
    %part = tensor.from_elements %value : tensor<1xindex>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %spare[%i] [1] [1] : tensor<1xindex> into tensor<4xindex>
      tensor.parallel_insert_slice %part into %out[%i] [1] [1] : tensor<1xindex> into tensor<?xindex>
    }
  }
  %size = tensor.dim %squares, %c0 : tensor<?xindex>
  return %squares, %size : tensor<?xindex>, index
}

// IR-LABEL: func @one_iteration
// IR-NOT: scf.forall
// IR: tensor.insert_slice
func.func @one_iteration(%start: tensor<4xindex>, %part: tensor<1xindex>) -> tensor<4xindex> {
  %result = scf.forall (%i) = (3) to (4) step (2) shared_outs(%out = %start) -> tensor<4xindex> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %out[%i] [1] [1] : tensor<1xindex> into tensor<4xindex>
    }
  }
  return %result : tensor<4xindex>
}

// IR-LABEL: func @keeps_shape
// IR: scf.for {{.*}} -> (tensor<4xindex>)
func.func @keeps_shape(%start: tensor<4xindex>, %n: index) -> tensor<?xindex> {
  %c1 = arith.constant 1 : index
  %loose = tensor.cast %start : tensor<4xindex> to tensor<?xindex>
  %result = scf.for %i = %c1 to %n step %c1 iter_args(%current = %loose) -> tensor<?xindex> {
    %next = tensor.insert %n into %current[%i] : tensor<?xindex>
    scf.yield %next : tensor<?xindex>
  }
  return %result : tensor<?xindex>
}

// IR-LABEL: func @size_only
// IR-NOT: scf.for
// IR: tensor.dim %arg0
func.func @size_only(%start: tensor<?xindex>, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %result = scf.for %i = %c1 to %n step %c1 iter_args(%current = %start) -> tensor<?xindex> {
    %next = tensor.insert %n into %current[%i] : tensor<?xindex>
    scf.yield %next : tensor<?xindex>
  }
  %size = tensor.dim %result, %c0 : tensor<?xindex>
  return %size : index
}

// IR-LABEL: func @changes_shape
// IR: scf.for {{.*}} -> (tensor<?xindex>)
// IR: tensor.dim
func.func @changes_shape(%start: tensor<4xindex>, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %loose = tensor.cast %start : tensor<4xindex> to tensor<?xindex>
  %result = scf.for %i = %c1 to %n step %c1 iter_args(%current = %loose) -> tensor<?xindex> {
    %next = tensor.empty(%i) : tensor<?xindex>
    scf.yield %next : tensor<?xindex>
  }
  %size = tensor.dim %result, %c0 : tensor<?xindex>
  return %size : index
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %nines = arith.constant dense<9> : tensor<4xindex>
  %seven = arith.constant dense<7> : tensor<1xindex>

  %squares, %size = func.call @squares(%nines, %nines)
      : (tensor<4xindex>, tensor<4xindex>) -> (tensor<?xindex>, index)
  %a = vector.transfer_read %squares[%c0], %c0 : tensor<?xindex>, vector<4xindex>
  // CHECK: ( 2, 3, 6, 11 )
  vector.print %a : vector<4xindex>
  // CHECK-NEXT: 4
  vector.print %size : index

  %once = func.call @one_iteration(%nines, %seven)
      : (tensor<4xindex>, tensor<1xindex>) -> tensor<4xindex>
  %b = vector.transfer_read %once[%c0], %c0 : tensor<4xindex>, vector<4xindex>
  // CHECK-NEXT: ( 9, 9, 9, 7 )
  vector.print %b : vector<4xindex>

  %kept = func.call @keeps_shape(%nines, %c3) : (tensor<4xindex>, index) -> tensor<?xindex>
  %c = vector.transfer_read %kept[%c0], %c0 : tensor<?xindex>, vector<4xindex>
  // CHECK-NEXT: ( 9, 3, 3, 9 )
  vector.print %c : vector<4xindex>

  %same = func.call @size_only(%kept, %c3) : (tensor<?xindex>, index) -> index
  // CHECK-NEXT: 4
  vector.print %same : index

  %changed = func.call @changes_shape(%nines, %c3) : (tensor<4xindex>, index) -> index
  // CHECK-NEXT: 2
  vector.print %changed : index
  return
}
