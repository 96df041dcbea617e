// Writes the corners of a triangle strip.
RWStructuredBuffer<int> stripIndices : register(u0);

void CornersOf(int triangleNumber, bool isClockwise, out int3 corners)
{
    corners[0] = triangleNumber;
    corners[1] = triangleNumber + (isClockwise ? 1 : 2);
    corners[2] = triangleNumber + (isClockwise ? 2 : 1);
}

[numthreads(16, 1, 1)]
void EmitStrip(uint3 thread : SV_DispatchThreadID)
{
    int3 corners;
    CornersOf(thread.x, thread.x % 2 == 0, corners);
    for (int corner = 0; corner < 3; ++corner)
        stripIndices[thread.x * 3 + corner] = corners[corner];
}
