; Thickens fog with height. LLVM 22's SPIR-V back end cannot select the power.
source_filename = "weather/HeightFog.hlsl"
target triple = "spirv1.6-unknown-vulkan1.3-compute"

%struct.FogLayer = type { <4 x float>, float, i32 }

@.str = private unnamed_addr constant [11 x i8] c"fogAmounts\00", align 1
@groundLayer = internal addrspace(10) global %struct.FogLayer zeroinitializer, align 16

define internal spir_func float @_Z9Thicknessfi(float %altitude, i32 %steepness) #0 {
entry:
  %token = call token @llvm.experimental.convergence.entry()
  %isBuried = fcmp olt float %altitude, 0.000000e+00
  br i1 %isBuried, label %done, label %aloft

aloft:
  %thinned = fmul reassoc nnan float %altitude, 0x3FD3333340000000
  %raised = call float @llvm.powi.f32.i32(float %thinned, i32 %steepness)
  br label %done

done:
  %thickness = phi float [ 1.000000e+00, %entry ], [ %raised, %aloft ]
  ret float %thickness
}

define void @SpreadFog() #1 {
entry:
  %0 = call token @llvm.experimental.convergence.entry()
  %1 = call target("spirv.VulkanBuffer", [0 x float], 12, 1) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0f32_12_1t(i32 0, i32 0, i32 1, i32 0, ptr @.str)
  %2 = call i32 @llvm.spv.thread.id.i32(i32 0)
  %3 = uitofp i32 %2 to float
  %4 = call spir_func float @_Z9Thicknessfi(float %3, i32 %2) [ "convergencectrl"(token %0) ]
  %5 = call ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f32_12_1t(target("spirv.VulkanBuffer", [0 x float], 12, 1) %1, i32 %2)
  store float %4, ptr addrspace(11) %5, align 4, !tbaa !0
  ret void
}

declare token @llvm.experimental.convergence.entry()
declare float @llvm.powi.f32.i32(float, i32)
declare i32 @llvm.spv.thread.id.i32(i32)
declare target("spirv.VulkanBuffer", [0 x float], 12, 1) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0f32_12_1t(i32, i32, i32, i32, ptr)
declare ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f32_12_1t(target("spirv.VulkanBuffer", [0 x float], 12, 1), i32)

attributes #0 = { convergent noinline nounwind }
attributes #1 = { convergent noinline "hlsl.numthreads"="64,1,1" "hlsl.shader"="compute" }

!0 = !{!1, !2, i64 16}
!1 = !{!"_ZTS8FogLayer", !3, i64 0, !2, i64 16}
!2 = !{!"float", !3, i64 0}
!3 = !{!"omnipotent char", !4, i64 0}
!4 = !{!"Simple C++ TBAA"}
