// Tessellates terrain more finely near the camera.
struct TerrainCorner
{
    float3 worldPosition : POSITION;
};

struct TerrainFactors
{
    float edges[3] : SV_TessFactor;
    float inside : SV_InsideTessFactor;
};

cbuffer TerrainView : register(b0)
{
    float3 cameraPosition;
};

TerrainFactors MeasurePatch(InputPatch<TerrainCorner, 3> patch, uint patchNumber : SV_PrimitiveID, uint detailBias)
{
    TerrainFactors factors;
    for (int edge = 0; edge < 3; ++edge)
        factors.edges[edge] = 48.0 / distance(patch[edge].worldPosition, cameraPosition);
    factors.inside = factors.edges[0] + detailBias;
    return factors;
}

[domain("tri")]
[partitioning("fractional_odd")]
[outputtopology("triangle_cw")]
[outputcontrolpoints(3)]
[patchconstantfunc("MeasurePatch")]
TerrainCorner PassCorner(InputPatch<TerrainCorner, 3> patch, uint corner : SV_OutputControlPointID)
{
    return patch[corner];
}
