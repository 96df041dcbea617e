; DXIL as text, in the dialect of LLVM 3.7: a phi chooses between two resource handles.
target datalayout = "e-m:e-p:32:32-i1:32-i8:32-i16:32-i32:32-i64:64-f16:32-f32:32-f64:64-n8:16:32:64"
target triple = "dxil-ms-dx"

%dx.types.Handle = type { i8* }
%dx.types.CBufRet.i32 = type { i32, i32, i32, i32 }
%dx.types.ResRet.f32 = type { float, float, float, float, i32 }
%struct.ScorchMark = type { float, float }
%"class.RWStructuredBuffer<ScorchMark>" = type { %struct.ScorchMark }
%DecalBudget = type { i32 }

@"\01?fadeCurve@@3PAMA" = addrspace(3) global [4 x float] undef, align 4

define void @FadeDecals() {
entry:
  %freshMarks_UAV = call %dx.types.Handle @dx.op.createHandle(i32 57, i8 1, i32 0, i32 0, i1 false)  ; CreateHandle(resourceClass,rangeId,index,nonUniformIndex)
  %staleMarks_UAV = call %dx.types.Handle @dx.op.createHandle(i32 57, i8 1, i32 1, i32 1, i1 false)
  %DecalBudget_cbuffer = call %dx.types.Handle @dx.op.createHandle(i32 57, i8 2, i32 0, i32 0, i1 false)
  %0 = call i32 @dx.op.threadId.i32(i32 93, i32 0)
  %1 = call %dx.types.CBufRet.i32 @dx.op.cbufferLoadLegacy.i32(i32 59, %dx.types.Handle %DecalBudget_cbuffer, i32 0)
  %2 = extractvalue %dx.types.CBufRet.i32 %1, 0
  %isFresh = icmp ult i32 %0, %2
  br i1 %isFresh, label %keepFresh, label %chosen

keepFresh:                                        ; preds = %entry
  %3 = getelementptr [4 x float], [4 x float] addrspace(3)* @"\01?fadeCurve@@3PAMA", i32 0, i32 1
  store float 0x3FE6666660000000, float addrspace(3)* %3, align 4, !tbaa !12
  br label %chosen

chosen:                                           ; preds = %keepFresh, %entry
  %marks = phi %dx.types.Handle [ %freshMarks_UAV, %keepFresh ], [ %staleMarks_UAV, %entry ]
  %4 = call %dx.types.ResRet.f32 @dx.op.bufferLoad.f32(i32 68, %dx.types.Handle %marks, i32 %0, i32 0)
  %5 = extractvalue %dx.types.ResRet.f32 %4, 0
  %faded = fmul fast float %5, 9.375000e-01
  call void @dx.op.bufferStore.f32(i32 69, %dx.types.Handle %freshMarks_UAV, i32 %0, i32 0, float %faded, float undef, float undef, float undef, i8 1)
  ret void
}

; Function Attrs: nounwind readnone
declare i32 @dx.op.threadId.i32(i32, i32) #0
declare %dx.types.Handle @dx.op.createHandle(i32, i8, i32, i32, i1) #1
declare %dx.types.CBufRet.i32 @dx.op.cbufferLoadLegacy.i32(i32, %dx.types.Handle, i32) #1
declare %dx.types.ResRet.f32 @dx.op.bufferLoad.f32(i32, %dx.types.Handle, i32, i32) #1
declare void @dx.op.bufferStore.f32(i32, %dx.types.Handle, i32, i32, float, float, float, float, i8) #2

attributes #0 = { nounwind readnone }
attributes #1 = { nounwind readonly }
attributes #2 = { nounwind }

!dx.version = !{!0}
!dx.shaderModel = !{!1}
!dx.resources = !{!2}
!dx.entryPoints = !{!9}

!0 = !{i32 1, i32 0}
!1 = !{!"cs", i32 6, i32 0}
!2 = !{null, !3, !7, null}
!3 = !{!4, !6}
!4 = !{i32 0, %"class.RWStructuredBuffer<ScorchMark>"* undef, !"freshMarks", i32 0, i32 0, i32 1, i32 12, i1 false, i1 false, i1 false, !5}
!5 = !{i32 1, i32 8}
!6 = !{i32 1, %"class.RWStructuredBuffer<ScorchMark>"* undef, !"staleMarks", i32 0, i32 1, i32 1, i32 12, i1 false, i1 false, i1 false, !5}
!7 = !{!8}
!8 = !{i32 0, %DecalBudget* undef, !"DecalBudget", i32 0, i32 0, i32 1, i32 4, null}
!9 = !{void ()* @FadeDecals, !"FadeDecals", null, !2, !10}
!10 = !{i32 4, !11}
!11 = !{i32 64, i32 1, i32 1}
!12 = !{!13, !13, i64 0}
!13 = !{!"float", !14, i64 0}
!14 = !{!"omnipotent char", !15, i64 0}
!15 = !{!"Simple C/C++ TBAA"}
