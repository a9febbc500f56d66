"""Generated from caffe.proto by tools/generate_schema.py. Do not edit."""

#: A FileDescriptorProto, in base 64.
SCHEMA = """
CgtjYWZmZS5wcm90bxIFY2FmZmUijgIKDE5ldFBhcmFtZXRlchIMCgRuYW1lGAEgASgJEg0KBWlucHV0GAMgAygJEiUKC2lu
cHV0X3NoYXBlGAggAygLMhAuY2FmZmUuQmxvYlNoYXBlEhEKCWlucHV0X2RpbRgEIAMoBRIdCg5mb3JjZV9iYWNrd2FyZBgF
IAEoCDoFZmFsc2USHgoFc3RhdGUYBiABKAsyDy5jYWZmZS5OZXRTdGF0ZRIZCgpkZWJ1Z19pbmZvGAcgASgIOgVmYWxzZRIk
CgVsYXllchhkIAMoCzIVLmNhZmZlLkxheWVyUGFyYW1ldGVyEicKBmxheWVycxgCIAMoCzIXLmNhZmZlLlYxTGF5ZXJQYXJh
bWV0ZXIiTgoITmV0U3RhdGUSIQoFcGhhc2UYASABKA4yDC5jYWZmZS5QaGFzZToEVEVTVBIQCgVsZXZlbBgCIAEoBToBMBIN
CgVzdGFnZRgDIAMoCSJzCgxOZXRTdGF0ZVJ1bGUSGwoFcGhhc2UYASABKA4yDC5jYWZmZS5QaGFzZRIRCgltaW5fbGV2ZWwY
AiABKAUSEQoJbWF4X2xldmVsGAMgASgFEg0KBXN0YWdlGAQgAygJEhEKCW5vdF9zdGFnZRgFIAMoCSKiCwoPU29sdmVyUGFy
YW1ldGVyEgsKA25ldBgYIAEoCRImCgluZXRfcGFyYW0YGSABKAsyEy5jYWZmZS5OZXRQYXJhbWV0ZXISEQoJdHJhaW5fbmV0
GAEgASgJEhAKCHRlc3RfbmV0GAIgAygJEiwKD3RyYWluX25ldF9wYXJhbRgVIAEoCzITLmNhZmZlLk5ldFBhcmFtZXRlchIr
Cg50ZXN0X25ldF9wYXJhbRgWIAMoCzITLmNhZmZlLk5ldFBhcmFtZXRlchIkCgt0cmFpbl9zdGF0ZRgaIAEoCzIPLmNhZmZl
Lk5ldFN0YXRlEiMKCnRlc3Rfc3RhdGUYGyADKAsyDy5jYWZmZS5OZXRTdGF0ZRIRCgl0ZXN0X2l0ZXIYAyADKAUSGAoNdGVz
dF9pbnRlcnZhbBgEIAEoBToBMBIgChF0ZXN0X2NvbXB1dGVfbG9zcxgTIAEoCDoFZmFsc2USIQoTdGVzdF9pbml0aWFsaXph
dGlvbhggIAEoCDoEdHJ1ZRIPCgdiYXNlX2xyGAUgASgCEg8KB2Rpc3BsYXkYBiABKAUSFwoMYXZlcmFnZV9sb3NzGCEgASgF
OgExEhAKCG1heF9pdGVyGAcgASgFEhQKCWl0ZXJfc2l6ZRgkIAEoBToBMRIRCglscl9wb2xpY3kYCCABKAkSDQoFZ2FtbWEY
CSABKAISDQoFcG93ZXIYCiABKAISEAoIbW9tZW50dW0YCyABKAISFAoMd2VpZ2h0X2RlY2F5GAwgASgCEh8KE3JlZ3VsYXJp
emF0aW9uX3R5cGUYHSABKAk6AkwyEhAKCHN0ZXBzaXplGA0gASgFEhEKCXN0ZXB2YWx1ZRgiIAMoBRIaCg5jbGlwX2dyYWRp
ZW50cxgjIAEoAjoCLTESEwoIc25hcHNob3QYDiABKAU6ATASFwoPc25hcHNob3RfcHJlZml4GA8gASgJEhwKDXNuYXBzaG90
X2RpZmYYECABKAg6BWZhbHNlEksKD3NuYXBzaG90X2Zvcm1hdBglIAEoDjIlLmNhZmZlLlNvbHZlclBhcmFtZXRlci5TbmFw
c2hvdEZvcm1hdDoLQklOQVJZUFJPVE8SOwoLc29sdmVyX21vZGUYESABKA4yIS5jYWZmZS5Tb2x2ZXJQYXJhbWV0ZXIuU29s
dmVyTW9kZToDR1BVEhQKCWRldmljZV9pZBgSIAEoBToBMBIXCgtyYW5kb21fc2VlZBgUIAEoAzoCLTESEQoEdHlwZRgoIAEo
CToDU0dEEhQKBWRlbHRhGB8gASgCOgUxZS0wOBIYCgltb21lbnR1bTIYJyABKAI6BTAuOTk5EhcKCXJtc19kZWNheRgmIAEo
AjoEMC45ORIZCgpkZWJ1Z19pbmZvGBcgASgIOgVmYWxzZRIiChRzbmFwc2hvdF9hZnRlcl90cmFpbhgcIAEoCDoEdHJ1ZRI7
Cgtzb2x2ZXJfdHlwZRgeIAEoDjIhLmNhZmZlLlNvbHZlclBhcmFtZXRlci5Tb2x2ZXJUeXBlOgNTR0QSHwoRbGF5ZXJfd2lz
ZV9yZWR1Y2UYKSABKAg6BHRydWUSDwoHd2VpZ2h0cxgqIAMoCRIXCgt3YXJtdXBfaXRlchiQTiABKAU6ATASHwoTd2FybXVw
X3N0YXJ0X2ZhY3RvchiRTiABKAI6ATASEgoGbWluX2xyGJJOIAEoAjoBMCIrCg5TbmFwc2hvdEZvcm1hdBIICgRIREY1EAAS
DwoLQklOQVJZUFJPVE8QASIeCgpTb2x2ZXJNb2RlEgcKA0NQVRAAEgcKA0dQVRABIlUKClNvbHZlclR5cGUSBwoDU0dEEAAS
DAoITkVTVEVST1YQARILCgdBREFHUkFEEAISCwoHUk1TUFJPUBADEgwKCEFEQURFTFRBEAQSCAoEQURBTRAFIoMBCgtTb2x2
ZXJTdGF0ZRIMCgRpdGVyGAEgASgFEhMKC2xlYXJuZWRfbmV0GAIgASgJEiEKB2hpc3RvcnkYAyADKAsyEC5jYWZmZS5CbG9i
UHJvdG8SFwoMY3VycmVudF9zdGVwGAQgASgFOgEwEhUKDHJlc3VtZV9zdGF0ZRiQTiABKAwiHAoJQmxvYlNoYXBlEg8KA2Rp
bRgBIAMoA0ICEAEizAEKCUJsb2JQcm90bxIfCgVzaGFwZRgHIAEoCzIQLmNhZmZlLkJsb2JTaGFwZRIQCgRkYXRhGAUgAygC
QgIQARIQCgRkaWZmGAYgAygCQgIQARIXCgtkb3VibGVfZGF0YRgIIAMoAUICEAESFwoLZG91YmxlX2RpZmYYCSADKAFCAhAB
Eg4KA251bRgBIAEoBToBMBITCghjaGFubmVscxgCIAEoBToBMBIRCgZoZWlnaHQYAyABKAU6ATASEAoFd2lkdGgYBCABKAU6
ATAiMgoPQmxvYlByb3RvVmVjdG9yEh8KBWJsb2JzGAEgAygLMhAuY2FmZmUuQmxvYlByb3RvIoEBCgVEYXR1bRIQCghjaGFu
bmVscxgBIAEoBRIOCgZoZWlnaHQYAiABKAUSDQoFd2lkdGgYAyABKAUSDAoEZGF0YRgEIAEoDBINCgVsYWJlbBgFIAEoBRIS
CgpmbG9hdF9kYXRhGAYgAygCEhYKB2VuY29kZWQYByABKAg6BWZhbHNlItoUCg5MYXllclBhcmFtZXRlchIMCgRuYW1lGAEg
ASgJEgwKBHR5cGUYAiABKAkSDgoGYm90dG9tGAMgAygJEgsKA3RvcBgEIAMoCRIbCgVwaGFzZRgKIAEoDjIMLmNhZmZlLlBo
YXNlEhMKC2xvc3Nfd2VpZ2h0GAUgAygCEh8KBXBhcmFtGAYgAygLMhAuY2FmZmUuUGFyYW1TcGVjEh8KBWJsb2JzGAcgAygL
MhAuY2FmZmUuQmxvYlByb3RvEhYKDnByb3BhZ2F0ZV9kb3duGAsgAygIEiQKB2luY2x1ZGUYCCADKAsyEy5jYWZmZS5OZXRT
dGF0ZVJ1bGUSJAoHZXhjbHVkZRgJIAMoCzITLmNhZmZlLk5ldFN0YXRlUnVsZRI3Cg90cmFuc2Zvcm1fcGFyYW0YZCABKAsy
Hi5jYWZmZS5UcmFuc2Zvcm1hdGlvblBhcmFtZXRlchIoCgpsb3NzX3BhcmFtGGUgASgLMhQuY2FmZmUuTG9zc1BhcmFtZXRl
chIwCg5hY2N1cmFjeV9wYXJhbRhmIAEoCzIYLmNhZmZlLkFjY3VyYWN5UGFyYW1ldGVyEiwKDGFyZ21heF9wYXJhbRhnIAEo
CzIWLmNhZmZlLkFyZ01heFBhcmFtZXRlchI0ChBiYXRjaF9ub3JtX3BhcmFtGIsBIAEoCzIZLmNhZmZlLkJhdGNoTm9ybVBh
cmFtZXRlchIpCgpiaWFzX3BhcmFtGI0BIAEoCzIULmNhZmZlLkJpYXNQYXJhbWV0ZXISKQoKY2xpcF9wYXJhbRiUASABKAsy
FC5jYWZmZS5DbGlwUGFyYW1ldGVyEiwKDGNvbmNhdF9wYXJhbRhoIAEoCzIWLmNhZmZlLkNvbmNhdFBhcmFtZXRlchI/ChZj
b250cmFzdGl2ZV9sb3NzX3BhcmFtGGkgASgLMh8uY2FmZmUuQ29udHJhc3RpdmVMb3NzUGFyYW1ldGVyEjYKEWNvbnZvbHV0
aW9uX3BhcmFtGGogASgLMhsuY2FmZmUuQ29udm9sdXRpb25QYXJhbWV0ZXISKQoKY3JvcF9wYXJhbRiQASABKAsyFC5jYWZm
ZS5Dcm9wUGFyYW1ldGVyEigKCmRhdGFfcGFyYW0YayABKAsyFC5jYWZmZS5EYXRhUGFyYW1ldGVyEi4KDWRyb3BvdXRfcGFy
YW0YbCABKAsyFy5jYWZmZS5Ecm9wb3V0UGFyYW1ldGVyEjMKEGR1bW15X2RhdGFfcGFyYW0YbSABKAsyGS5jYWZmZS5EdW1t
eURhdGFQYXJhbWV0ZXISLgoNZWx0d2lzZV9wYXJhbRhuIAEoCzIXLmNhZmZlLkVsdHdpc2VQYXJhbWV0ZXISJwoJZWx1X3Bh
cmFtGIwBIAEoCzITLmNhZmZlLkVMVVBhcmFtZXRlchIrCgtlbWJlZF9wYXJhbRiJASABKAsyFS5jYWZmZS5FbWJlZFBhcmFt
ZXRlchImCglleHBfcGFyYW0YbyABKAsyEy5jYWZmZS5FeHBQYXJhbWV0ZXISLwoNZmxhdHRlbl9wYXJhbRiHASABKAsyFy5j
YWZmZS5GbGF0dGVuUGFyYW1ldGVyEjEKD2hkZjVfZGF0YV9wYXJhbRhwIAEoCzIYLmNhZmZlLkhERjVEYXRhUGFyYW1ldGVy
EjUKEWhkZjVfb3V0cHV0X3BhcmFtGHEgASgLMhouY2FmZmUuSERGNU91dHB1dFBhcmFtZXRlchIzChBoaW5nZV9sb3NzX3Bh
cmFtGHIgASgLMhkuY2FmZmUuSGluZ2VMb3NzUGFyYW1ldGVyEjMKEGltYWdlX2RhdGFfcGFyYW0YcyABKAsyGS5jYWZmZS5J
bWFnZURhdGFQYXJhbWV0ZXISOQoTaW5mb2dhaW5fbG9zc19wYXJhbRh0IAEoCzIcLmNhZmZlLkluZm9nYWluTG9zc1BhcmFt
ZXRlchI5ChNpbm5lcl9wcm9kdWN0X3BhcmFtGHUgASgLMhwuY2FmZmUuSW5uZXJQcm9kdWN0UGFyYW1ldGVyEisKC2lucHV0
X3BhcmFtGI8BIAEoCzIVLmNhZmZlLklucHV0UGFyYW1ldGVyEicKCWxvZ19wYXJhbRiGASABKAsyEy5jYWZmZS5Mb2dQYXJh
bWV0ZXISJgoJbHJuX3BhcmFtGHYgASgLMhMuY2FmZmUuTFJOUGFyYW1ldGVyEjUKEW1lbW9yeV9kYXRhX3BhcmFtGHcgASgL
MhouY2FmZmUuTWVtb3J5RGF0YVBhcmFtZXRlchImCgltdm5fcGFyYW0YeCABKAsyEy5jYWZmZS5NVk5QYXJhbWV0ZXISMwoP
cGFyYW1ldGVyX3BhcmFtGJEBIAEoCzIZLmNhZmZlLlBhcmFtZXRlclBhcmFtZXRlchIuCg1wb29saW5nX3BhcmFtGHkgASgL
MhcuY2FmZmUuUG9vbGluZ1BhcmFtZXRlchIqCgtwb3dlcl9wYXJhbRh6IAEoCzIVLmNhZmZlLlBvd2VyUGFyYW1ldGVyEisK
C3ByZWx1X3BhcmFtGIMBIAEoCzIVLmNhZmZlLlBSZUxVUGFyYW1ldGVyEi0KDHB5dGhvbl9wYXJhbRiCASABKAsyFi5jYWZm
ZS5QeXRob25QYXJhbWV0ZXISMwoPcmVjdXJyZW50X3BhcmFtGJIBIAEoCzIZLmNhZmZlLlJlY3VycmVudFBhcmFtZXRlchIz
Cg9yZWR1Y3Rpb25fcGFyYW0YiAEgASgLMhkuY2FmZmUuUmVkdWN0aW9uUGFyYW1ldGVyEigKCnJlbHVfcGFyYW0YeyABKAsy
FC5jYWZmZS5SZUxVUGFyYW1ldGVyEi8KDXJlc2hhcGVfcGFyYW0YhQEgASgLMhcuY2FmZmUuUmVzaGFwZVBhcmFtZXRlchIr
CgtzY2FsZV9wYXJhbRiOASABKAsyFS5jYWZmZS5TY2FsZVBhcmFtZXRlchIuCg1zaWdtb2lkX3BhcmFtGHwgASgLMhcuY2Fm
ZmUuU2lnbW9pZFBhcmFtZXRlchIuCg1zb2Z0bWF4X3BhcmFtGH0gASgLMhcuY2FmZmUuU29mdG1heFBhcmFtZXRlchInCglz
cHBfcGFyYW0YhAEgASgLMhMuY2FmZmUuU1BQUGFyYW1ldGVyEioKC3NsaWNlX3BhcmFtGH4gASgLMhUuY2FmZmUuU2xpY2VQ
YXJhbWV0ZXISKwoLc3dpc2hfcGFyYW0YkwEgASgLMhUuY2FmZmUuU3dpc2hQYXJhbWV0ZXISKAoKdGFuaF9wYXJhbRh/IAEo
CzIULmNhZmZlLlRhbkhQYXJhbWV0ZXISMwoPdGhyZXNob2xkX3BhcmFtGIABIAEoCzIZLmNhZmZlLlRocmVzaG9sZFBhcmFt
ZXRlchIpCgp0aWxlX3BhcmFtGIoBIAEoCzIULmNhZmZlLlRpbGVQYXJhbWV0ZXISNgoRd2luZG93X2RhdGFfcGFyYW0YgQEg
ASgLMhouY2FmZmUuV2luZG93RGF0YVBhcmFtZXRlciKjAQoJUGFyYW1TcGVjEgwKBG5hbWUYASABKAkSMQoKc2hhcmVfbW9k
ZRgCIAEoDjIdLmNhZmZlLlBhcmFtU3BlYy5EaW1DaGVja01vZGUSEgoHbHJfbXVsdBgDIAEoAjoBMRIVCgpkZWNheV9tdWx0
GAQgASgCOgExIioKDERpbUNoZWNrTW9kZRIKCgZTVFJJQ1QQABIOCgpQRVJNSVNTSVZFEAEiigIKD0ZpbGxlclBhcmFtZXRl
chIWCgR0eXBlGAEgASgJOghjb25zdGFudBIQCgV2YWx1ZRgCIAEoAjoBMBIOCgNtaW4YAyABKAI6ATASDgoDbWF4GAQgASgC
OgExEg8KBG1lYW4YBSABKAI6ATASDgoDc3RkGAYgASgCOgExEhIKBnNwYXJzZRgHIAEoBToCLTESQgoNdmFyaWFuY2Vfbm9y
bRgIIAEoDjIjLmNhZmZlLkZpbGxlclBhcmFtZXRlci5WYXJpYW5jZU5vcm06BkZBTl9JTiI0CgxWYXJpYW5jZU5vcm0SCgoG
RkFOX0lOEAASCwoHRkFOX09VVBABEgsKB0FWRVJBR0UQAiK2AQoXVHJhbnNmb3JtYXRpb25QYXJhbWV0ZXISEAoFc2NhbGUY
ASABKAI6ATESFQoGbWlycm9yGAIgASgIOgVmYWxzZRIUCgljcm9wX3NpemUYAyABKA06ATASEQoJbWVhbl9maWxlGAQgASgJ
EhIKCm1lYW5fdmFsdWUYBSADKAISGgoLZm9yY2VfY29sb3IYBiABKAg6BWZhbHNlEhkKCmZvcmNlX2dyYXkYByABKAg6BWZh
bHNlItkBCg1Mb3NzUGFyYW1ldGVyEhQKDGlnbm9yZV9sYWJlbBgBIAEoBRJECg1ub3JtYWxpemF0aW9uGAMgASgOMiYuY2Fm
ZmUuTG9zc1BhcmFtZXRlci5Ob3JtYWxpemF0aW9uTW9kZToFVkFMSUQSEQoJbm9ybWFsaXplGAIgASgIEhUKDGNsYXNzX3dl
aWdodBiQTiADKAIiQgoRTm9ybWFsaXphdGlvbk1vZGUSCAoERlVMTBAAEgkKBVZBTElEEAESDgoKQkFUQ0hfU0laRRACEggK
BE5PTkUQAyIxCg5JbnB1dFBhcmFtZXRlchIfCgVzaGFwZRgBIAMoCzIQLmNhZmZlLkJsb2JTaGFwZSK9AgoNRGF0YVBhcmFt
ZXRlchIOCgZzb3VyY2UYASABKAkSEgoKYmF0Y2hfc2l6ZRgEIAEoDRIUCglyYW5kX3NraXAYByABKA06ATASMQoHYmFja2Vu
ZBgIIAEoDjIXLmNhZmZlLkRhdGFQYXJhbWV0ZXIuREI6B0xFVkVMREISEAoFc2NhbGUYAiABKAI6ATESEQoJbWVhbl9maWxl
GAMgASgJEhQKCWNyb3Bfc2l6ZRgFIAEoDToBMBIVCgZtaXJyb3IYBiABKAg6BWZhbHNlEiIKE2ZvcmNlX2VuY29kZWRfY29s
b3IYCSABKAg6BWZhbHNlEhMKCHByZWZldGNoGAogASgNOgE0EhcKB3NodWZmbGUYkE4gASgIOgVmYWxzZSIbCgJEQhILCgdM
RVZFTERCEAASCAoETE1EQhABIqABChJEdW1teURhdGFQYXJhbWV0ZXISKwoLZGF0YV9maWxsZXIYASADKAsyFi5jYWZmZS5G
aWxsZXJQYXJhbWV0ZXISHwoFc2hhcGUYBiADKAsyEC5jYWZmZS5CbG9iU2hhcGUSCwoDbnVtGAIgAygNEhAKCGNoYW5uZWxz
GAMgAygNEg4KBmhlaWdodBgEIAMoDRINCgV3aWR0aBgFIAMoDSJPChFIREY1RGF0YVBhcmFtZXRlchIOCgZzb3VyY2UYASAB
KAkSEgoKYmF0Y2hfc2l6ZRgCIAEoDRIWCgdzaHVmZmxlGAMgASgIOgVmYWxzZSIoChNIREY1T3V0cHV0UGFyYW1ldGVyEhEK
CWZpbGVfbmFtZRgBIAEoCSKXAgoSSW1hZ2VEYXRhUGFyYW1ldGVyEg4KBnNvdXJjZRgBIAEoCRIVCgpiYXRjaF9zaXplGAQg
ASgNOgExEhQKCXJhbmRfc2tpcBgHIAEoDToBMBIWCgdzaHVmZmxlGAggASgIOgVmYWxzZRIVCgpuZXdfaGVpZ2h0GAkgASgN
OgEwEhQKCW5ld193aWR0aBgKIAEoDToBMBIWCghpc19jb2xvchgLIAEoCDoEdHJ1ZRIQCgVzY2FsZRgCIAEoAjoBMRIRCglt
ZWFuX2ZpbGUYAyABKAkSFAoJY3JvcF9zaXplGAUgASgNOgEwEhUKBm1pcnJvchgGIAEoCDoFZmFsc2USFQoLcm9vdF9mb2xk
ZXIYDCABKAk6ACJaChNNZW1vcnlEYXRhUGFyYW1ldGVyEhIKCmJhdGNoX3NpemUYASABKA0SEAoIY2hhbm5lbHMYAiABKA0S
DgoGaGVpZ2h0GAMgASgNEg0KBXdpZHRoGAQgASgNIsECChNXaW5kb3dEYXRhUGFyYW1ldGVyEg4KBnNvdXJjZRgBIAEoCRIQ
CgVzY2FsZRgCIAEoAjoBMRIRCgltZWFuX2ZpbGUYAyABKAkSEgoKYmF0Y2hfc2l6ZRgEIAEoDRIUCgljcm9wX3NpemUYBSAB
KA06ATASFQoGbWlycm9yGAYgASgIOgVmYWxzZRIZCgxmZ190aHJlc2hvbGQYByABKAI6AzAuNRIZCgxiZ190aHJlc2hvbGQY
CCABKAI6AzAuNRIZCgtmZ19mcmFjdGlvbhgJIAEoAjoEMC4yNRIWCgtjb250ZXh0X3BhZBgKIAEoDToBMBIXCgljcm9wX21v
ZGUYCyABKAk6BHdhcnASGwoMY2FjaGVfaW1hZ2VzGAwgASgIOgVmYWxzZRIVCgtyb290X2ZvbGRlchgNIAEoCToAIvwDChRD
b252b2x1dGlvblBhcmFtZXRlchISCgpudW1fb3V0cHV0GAEgASgNEhcKCWJpYXNfdGVybRgCIAEoCDoEdHJ1ZRILCgNwYWQY
AyADKA0SEwoLa2VybmVsX3NpemUYBCADKA0SDgoGc3RyaWRlGAYgAygNEhAKCGRpbGF0aW9uGBIgAygNEhAKBXBhZF9oGAkg
ASgNOgEwEhAKBXBhZF93GAogASgNOgEwEhAKCGtlcm5lbF9oGAsgASgNEhAKCGtlcm5lbF93GAwgASgNEhAKCHN0cmlkZV9o
GA0gASgNEhAKCHN0cmlkZV93GA4gASgNEhAKBWdyb3VwGAUgASgNOgExEi0KDXdlaWdodF9maWxsZXIYByABKAsyFi5jYWZm
ZS5GaWxsZXJQYXJhbWV0ZXISKwoLYmlhc19maWxsZXIYCCABKAsyFi5jYWZmZS5GaWxsZXJQYXJhbWV0ZXISOwoGZW5naW5l
GA8gASgOMiIuY2FmZmUuQ29udm9sdXRpb25QYXJhbWV0ZXIuRW5naW5lOgdERUZBVUxUEg8KBGF4aXMYECABKAU6ATESHgoP
Zm9yY2VfbmRfaW0yY29sGBEgASgIOgVmYWxzZSIrCgZFbmdpbmUSCwoHREVGQVVMVBAAEgkKBUNBRkZFEAESCQoFQ1VETk4Q
AiLUBAoQUG9vbGluZ1BhcmFtZXRlchI1CgRwb29sGAEgASgOMiIuY2FmZmUuUG9vbGluZ1BhcmFtZXRlci5Qb29sTWV0aG9k
OgNNQVgSDgoDcGFkGAQgASgNOgEwEhAKBXBhZF9oGAkgASgNOgEwEhAKBXBhZF93GAogASgNOgEwEhMKC2tlcm5lbF9zaXpl
GAIgASgNEhAKCGtlcm5lbF9oGAUgASgNEhAKCGtlcm5lbF93GAYgASgNEhEKBnN0cmlkZRgDIAEoDToBMRIQCghzdHJpZGVf
aBgHIAEoDRIQCghzdHJpZGVfdxgIIAEoDRI3CgZlbmdpbmUYCyABKA4yHi5jYWZmZS5Qb29saW5nUGFyYW1ldGVyLkVuZ2lu
ZToHREVGQVVMVBIdCg5nbG9iYWxfcG9vbGluZxgMIAEoCDoFZmFsc2USOwoKcm91bmRfbW9kZRgNIAEoDjIhLmNhZmZlLlBv
b2xpbmdQYXJhbWV0ZXIuUm91bmRNb2RlOgRDRUlMEhEKCGtlcm5lbF9kGJBOIAEoDRIRCghzdHJpZGVfZBiRTiABKA0SEQoF
cGFkX2QYkk4gASgNOgEwEhgKCWNlaWxfbW9kZRiTTiABKAg6BHRydWUiLgoKUG9vbE1ldGhvZBIHCgNNQVgQABIHCgNBVkUQ
ARIOCgpTVE9DSEFTVElDEAIiKwoGRW5naW5lEgsKB0RFRkFVTFQQABIJCgVDQUZGRRABEgkKBUNVRE5OEAIiIAoJUm91bmRN
b2RlEggKBENFSUwQABIJCgVGTE9PUhABIusBCgxTUFBQYXJhbWV0ZXISFgoOcHlyYW1pZF9oZWlnaHQYASABKA0SMQoEcG9v
bBgCIAEoDjIeLmNhZmZlLlNQUFBhcmFtZXRlci5Qb29sTWV0aG9kOgNNQVgSMwoGZW5naW5lGAYgASgOMhouY2FmZmUuU1BQ
UGFyYW1ldGVyLkVuZ2luZToHREVGQVVMVCIuCgpQb29sTWV0aG9kEgcKA01BWBAAEgcKA0FWRRABEg4KClNUT0NIQVNUSUMQ
AiIrCgZFbmdpbmUSCwoHREVGQVVMVBAAEgkKBUNBRkZFEAESCQoFQ1VETk4QAiJICg1Dcm9wUGFyYW1ldGVyEg8KBGF4aXMY
ASABKAU6ATISDgoGb2Zmc2V0GAIgAygNEhYKBmNlbnRlchiQTiABKAg6BWZhbHNlIssBChVJbm5lclByb2R1Y3RQYXJhbWV0
ZXISEgoKbnVtX291dHB1dBgBIAEoDRIXCgliaWFzX3Rlcm0YAiABKAg6BHRydWUSLQoNd2VpZ2h0X2ZpbGxlchgDIAEoCzIW
LmNhZmZlLkZpbGxlclBhcmFtZXRlchIrCgtiaWFzX2ZpbGxlchgEIAEoCzIWLmNhZmZlLkZpbGxlclBhcmFtZXRlchIPCgRh
eGlzGAUgASgFOgExEhgKCXRyYW5zcG9zZRgGIAEoCDoFZmFsc2UirAEKDkVtYmVkUGFyYW1ldGVyEhIKCm51bV9vdXRwdXQY
ASABKA0SEQoJaW5wdXRfZGltGAIgASgNEhcKCWJpYXNfdGVybRgDIAEoCDoEdHJ1ZRItCg13ZWlnaHRfZmlsbGVyGAQgASgL
MhYuY2FmZmUuRmlsbGVyUGFyYW1ldGVyEisKC2JpYXNfZmlsbGVyGAUgASgLMhYuY2FmZmUuRmlsbGVyUGFyYW1ldGVyIsAB
ChJSZWN1cnJlbnRQYXJhbWV0ZXISFQoKbnVtX291dHB1dBgBIAEoDToBMBItCg13ZWlnaHRfZmlsbGVyGAIgASgLMhYuY2Fm
ZmUuRmlsbGVyUGFyYW1ldGVyEisKC2JpYXNfZmlsbGVyGAMgASgLMhYuY2FmZmUuRmlsbGVyUGFyYW1ldGVyEhkKCmRlYnVn
X2luZm8YBCABKAg6BWZhbHNlEhwKDWV4cG9zZV9oaWRkZW4YBSABKAg6BWZhbHNlIjUKElBhcmFtZXRlclBhcmFtZXRlchIf
CgVzaGFwZRgBIAEoCzIQLmNhZmZlLkJsb2JTaGFwZSJqChJCYXRjaE5vcm1QYXJhbWV0ZXISGAoQdXNlX2dsb2JhbF9zdGF0
cxgBIAEoCBImChdtb3ZpbmdfYXZlcmFnZV9mcmFjdGlvbhgCIAEoAjoFMC45OTkSEgoDZXBzGAMgASgCOgUxZS0wNSKlAQoO
U2NhbGVQYXJhbWV0ZXISDwoEYXhpcxgBIAEoBToBMRITCghudW1fYXhlcxgCIAEoBToBMRImCgZmaWxsZXIYAyABKAsyFi5j
YWZmZS5GaWxsZXJQYXJhbWV0ZXISGAoJYmlhc190ZXJtGAQgASgIOgVmYWxzZRIrCgtiaWFzX2ZpbGxlchgFIAEoCzIWLmNh
ZmZlLkZpbGxlclBhcmFtZXRlciJdCg1CaWFzUGFyYW1ldGVyEg8KBGF4aXMYASABKAU6ATESEwoIbnVtX2F4ZXMYAiABKAU6
ATESJgoGZmlsbGVyGAMgASgLMhYuY2FmZmUuRmlsbGVyUGFyYW1ldGVyIrgCCgxMUk5QYXJhbWV0ZXISFQoKbG9jYWxfc2l6
ZRgBIAEoDToBNRIQCgVhbHBoYRgCIAEoAjoBMRISCgRiZXRhGAMgASgCOgQwLjc1EkQKC25vcm1fcmVnaW9uGAQgASgOMh4u
Y2FmZmUuTFJOUGFyYW1ldGVyLk5vcm1SZWdpb246D0FDUk9TU19DSEFOTkVMUxIMCgFrGAUgASgCOgExEjMKBmVuZ2luZRgG
IAEoDjIaLmNhZmZlLkxSTlBhcmFtZXRlci5FbmdpbmU6B0RFRkFVTFQiNQoKTm9ybVJlZ2lvbhITCg9BQ1JPU1NfQ0hBTk5F
TFMQABISCg5XSVRISU5fQ0hBTk5FTBABIisKBkVuZ2luZRILCgdERUZBVUxUEAASCQoFQ0FGRkUQARIJCgVDVUROThACImQK
DE1WTlBhcmFtZXRlchIgChJub3JtYWxpemVfdmFyaWFuY2UYASABKAg6BHRydWUSHgoPYWNyb3NzX2NoYW5uZWxzGAIgASgI
OgVmYWxzZRISCgNlcHMYAyABKAI6BTFlLTA5Io0BCg1SZUxVUGFyYW1ldGVyEhkKDm5lZ2F0aXZlX3Nsb3BlGAEgASgCOgEw
EjQKBmVuZ2luZRgCIAEoDjIbLmNhZmZlLlJlTFVQYXJhbWV0ZXIuRW5naW5lOgdERUZBVUxUIisKBkVuZ2luZRILCgdERUZB
VUxUEAASCQoFQ0FGRkUQARIJCgVDVUROThACIlcKDlBSZUxVUGFyYW1ldGVyEiYKBmZpbGxlchgBIAEoCzIWLmNhZmZlLkZp
bGxlclBhcmFtZXRlchIdCg5jaGFubmVsX3NoYXJlZBgCIAEoCDoFZmFsc2UiIAoMRUxVUGFyYW1ldGVyEhAKBWFscGhhGAEg
ASgCOgExIngKEFNpZ21vaWRQYXJhbWV0ZXISNwoGZW5naW5lGAEgASgOMh4uY2FmZmUuU2lnbW9pZFBhcmFtZXRlci5Fbmdp
bmU6B0RFRkFVTFQiKwoGRW5naW5lEgsKB0RFRkFVTFQQABIJCgVDQUZGRRABEgkKBUNVRE5OEAIicgoNVGFuSFBhcmFtZXRl
chI0CgZlbmdpbmUYASABKA4yGy5jYWZmZS5UYW5IUGFyYW1ldGVyLkVuZ2luZToHREVGQVVMVCIrCgZFbmdpbmUSCwoHREVG
QVVMVBAAEgkKBUNBRkZFEAESCQoFQ1VETk4QAiIhCg5Td2lzaFBhcmFtZXRlchIPCgRiZXRhGAEgASgCOgExIikKDUNsaXBQ
YXJhbWV0ZXISCwoDbWluGAEgAigCEgsKA21heBgCIAIoAiIqChJUaHJlc2hvbGRQYXJhbWV0ZXISFAoJdGhyZXNob2xkGAEg
ASgCOgEwIkYKDlBvd2VyUGFyYW1ldGVyEhAKBXBvd2VyGAEgASgCOgExEhAKBXNjYWxlGAIgASgCOgExEhAKBXNoaWZ0GAMg
ASgCOgEwIkQKDEV4cFBhcmFtZXRlchIQCgRiYXNlGAEgASgCOgItMRIQCgVzY2FsZRgCIAEoAjoBMRIQCgVzaGlmdBgDIAEo
AjoBMCJECgxMb2dQYXJhbWV0ZXISEAoEYmFzZRgBIAEoAjoCLTESEAoFc2NhbGUYAiABKAI6ATESEAoFc2hpZnQYAyABKAI6
ATAiLgoQRHJvcG91dFBhcmFtZXRlchIaCg1kcm9wb3V0X3JhdGlvGAEgASgCOgMwLjUipQEKEEVsdHdpc2VQYXJhbWV0ZXIS
OQoJb3BlcmF0aW9uGAEgASgOMiEuY2FmZmUuRWx0d2lzZVBhcmFtZXRlci5FbHR3aXNlT3A6A1NVTRINCgVjb2VmZhgCIAMo
AhIeChBzdGFibGVfcHJvZF9ncmFkGAMgASgIOgR0cnVlIicKCUVsdHdpc2VPcBIICgRQUk9EEAASBwoDU1VNEAESBwoDTUFY
EAIiOQoPQ29uY2F0UGFyYW1ldGVyEg8KBGF4aXMYAiABKAU6ATESFQoKY29uY2F0X2RpbRgBIAEoDToBMSJMCg5TbGljZVBh
cmFtZXRlchIPCgRheGlzGAMgASgFOgExEhMKC3NsaWNlX3BvaW50GAIgAygNEhQKCXNsaWNlX2RpbRgBIAEoDToBMSI5ChBG
bGF0dGVuUGFyYW1ldGVyEg8KBGF4aXMYASABKAU6ATESFAoIZW5kX2F4aXMYAiABKAU6Ai0xIloKEFJlc2hhcGVQYXJhbWV0
ZXISHwoFc2hhcGUYASABKAsyEC5jYWZmZS5CbG9iU2hhcGUSDwoEYXhpcxgCIAEoBToBMBIUCghudW1fYXhlcxgDIAEoBToC
LTEiLwoNVGlsZVBhcmFtZXRlchIPCgRheGlzGAEgASgFOgExEg0KBXRpbGVzGAIgASgFIq0BChJSZWR1Y3Rpb25QYXJhbWV0
ZXISPQoJb3BlcmF0aW9uGAEgASgOMiUuY2FmZmUuUmVkdWN0aW9uUGFyYW1ldGVyLlJlZHVjdGlvbk9wOgNTVU0SDwoEYXhp
cxgCIAEoBToBMBIQCgVjb2VmZhgDIAEoAjoBMSI1CgtSZWR1Y3Rpb25PcBIHCgNTVU0QARIICgRBU1VNEAISCQoFU1VNU1EQ
AxIICgRNRUFOEAQiTQoPQXJnTWF4UGFyYW1ldGVyEhoKC291dF9tYXhfdmFsGAEgASgIOgVmYWxzZRIQCgV0b3BfaxgCIAEo
DToBMRIMCgRheGlzGAMgASgFIokBChBTb2Z0bWF4UGFyYW1ldGVyEjcKBmVuZ2luZRgBIAEoDjIeLmNhZmZlLlNvZnRtYXhQ
YXJhbWV0ZXIuRW5naW5lOgdERUZBVUxUEg8KBGF4aXMYAiABKAU6ATEiKwoGRW5naW5lEgsKB0RFRkFVTFQQABIJCgVDQUZG
RRABEgkKBUNVRE5OEAIiTAoRQWNjdXJhY3lQYXJhbWV0ZXISEAoFdG9wX2sYASABKA06ATESDwoEYXhpcxgCIAEoBToBMRIU
CgxpZ25vcmVfbGFiZWwYAyABKAUiTAoYQ29udHJhc3RpdmVMb3NzUGFyYW1ldGVyEhEKBm1hcmdpbhgBIAEoAjoBMRIdCg5s
ZWdhY3lfdmVyc2lvbhgCIAEoCDoFZmFsc2UiXgoSSGluZ2VMb3NzUGFyYW1ldGVyEjAKBG5vcm0YASABKA4yHi5jYWZmZS5I
aW5nZUxvc3NQYXJhbWV0ZXIuTm9ybToCTDEiFgoETm9ybRIGCgJMMRABEgYKAkwyEAIiOAoVSW5mb2dhaW5Mb3NzUGFyYW1l
dGVyEg4KBnNvdXJjZRgBIAEoCRIPCgRheGlzGAIgASgFOgExImcKD1B5dGhvblBhcmFtZXRlchIOCgZtb2R1bGUYASABKAkS
DQoFbGF5ZXIYAiABKAkSEwoJcGFyYW1fc3RyGAMgASgJOgASIAoRc2hhcmVfaW5fcGFyYWxsZWwYBCABKAg6BWZhbHNlIuAT
ChBWMUxheWVyUGFyYW1ldGVyEg4KBmJvdHRvbRgCIAMoCRILCgN0b3AYAyADKAkSDAoEbmFtZRgEIAEoCRIkCgdpbmNsdWRl
GCAgAygLMhMuY2FmZmUuTmV0U3RhdGVSdWxlEiQKB2V4Y2x1ZGUYISADKAsyEy5jYWZmZS5OZXRTdGF0ZVJ1bGUSLwoEdHlw
ZRgFIAEoDjIhLmNhZmZlLlYxTGF5ZXJQYXJhbWV0ZXIuTGF5ZXJUeXBlEh8KBWJsb2JzGAYgAygLMhAuY2FmZmUuQmxvYlBy
b3RvEg4KBXBhcmFtGOkHIAMoCRI+Cg9ibG9iX3NoYXJlX21vZGUY6gcgAygOMiQuY2FmZmUuVjFMYXllclBhcmFtZXRlci5E
aW1DaGVja01vZGUSEAoIYmxvYnNfbHIYByADKAISFAoMd2VpZ2h0X2RlY2F5GAggAygCEhMKC2xvc3Nfd2VpZ2h0GCMgAygC
EjAKDmFjY3VyYWN5X3BhcmFtGBsgASgLMhguY2FmZmUuQWNjdXJhY3lQYXJhbWV0ZXISLAoMYXJnbWF4X3BhcmFtGBcgASgL
MhYuY2FmZmUuQXJnTWF4UGFyYW1ldGVyEiwKDGNvbmNhdF9wYXJhbRgJIAEoCzIWLmNhZmZlLkNvbmNhdFBhcmFtZXRlchI/
ChZjb250cmFzdGl2ZV9sb3NzX3BhcmFtGCggASgLMh8uY2FmZmUuQ29udHJhc3RpdmVMb3NzUGFyYW1ldGVyEjYKEWNvbnZv
bHV0aW9uX3BhcmFtGAogASgLMhsuY2FmZmUuQ29udm9sdXRpb25QYXJhbWV0ZXISKAoKZGF0YV9wYXJhbRgLIAEoCzIULmNh
ZmZlLkRhdGFQYXJhbWV0ZXISLgoNZHJvcG91dF9wYXJhbRgMIAEoCzIXLmNhZmZlLkRyb3BvdXRQYXJhbWV0ZXISMwoQZHVt
bXlfZGF0YV9wYXJhbRgaIAEoCzIZLmNhZmZlLkR1bW15RGF0YVBhcmFtZXRlchIuCg1lbHR3aXNlX3BhcmFtGBggASgLMhcu
Y2FmZmUuRWx0d2lzZVBhcmFtZXRlchImCglleHBfcGFyYW0YKSABKAsyEy5jYWZmZS5FeHBQYXJhbWV0ZXISMQoPaGRmNV9k
YXRhX3BhcmFtGA0gASgLMhguY2FmZmUuSERGNURhdGFQYXJhbWV0ZXISNQoRaGRmNV9vdXRwdXRfcGFyYW0YDiABKAsyGi5j
YWZmZS5IREY1T3V0cHV0UGFyYW1ldGVyEjMKEGhpbmdlX2xvc3NfcGFyYW0YHSABKAsyGS5jYWZmZS5IaW5nZUxvc3NQYXJh
bWV0ZXISMwoQaW1hZ2VfZGF0YV9wYXJhbRgPIAEoCzIZLmNhZmZlLkltYWdlRGF0YVBhcmFtZXRlchI5ChNpbmZvZ2Fpbl9s
b3NzX3BhcmFtGBAgASgLMhwuY2FmZmUuSW5mb2dhaW5Mb3NzUGFyYW1ldGVyEjkKE2lubmVyX3Byb2R1Y3RfcGFyYW0YESAB
KAsyHC5jYWZmZS5Jbm5lclByb2R1Y3RQYXJhbWV0ZXISJgoJbHJuX3BhcmFtGBIgASgLMhMuY2FmZmUuTFJOUGFyYW1ldGVy
EjUKEW1lbW9yeV9kYXRhX3BhcmFtGBYgASgLMhouY2FmZmUuTWVtb3J5RGF0YVBhcmFtZXRlchImCgltdm5fcGFyYW0YIiAB
KAsyEy5jYWZmZS5NVk5QYXJhbWV0ZXISLgoNcG9vbGluZ19wYXJhbRgTIAEoCzIXLmNhZmZlLlBvb2xpbmdQYXJhbWV0ZXIS
KgoLcG93ZXJfcGFyYW0YFSABKAsyFS5jYWZmZS5Qb3dlclBhcmFtZXRlchIoCgpyZWx1X3BhcmFtGB4gASgLMhQuY2FmZmUu
UmVMVVBhcmFtZXRlchIuCg1zaWdtb2lkX3BhcmFtGCYgASgLMhcuY2FmZmUuU2lnbW9pZFBhcmFtZXRlchIuCg1zb2Z0bWF4
X3BhcmFtGCcgASgLMhcuY2FmZmUuU29mdG1heFBhcmFtZXRlchIqCgtzbGljZV9wYXJhbRgfIAEoCzIVLmNhZmZlLlNsaWNl
UGFyYW1ldGVyEigKCnRhbmhfcGFyYW0YJSABKAsyFC5jYWZmZS5UYW5IUGFyYW1ldGVyEjIKD3RocmVzaG9sZF9wYXJhbRgZ
IAEoCzIZLmNhZmZlLlRocmVzaG9sZFBhcmFtZXRlchI1ChF3aW5kb3dfZGF0YV9wYXJhbRgUIAEoCzIaLmNhZmZlLldpbmRv
d0RhdGFQYXJhbWV0ZXISNwoPdHJhbnNmb3JtX3BhcmFtGCQgASgLMh4uY2FmZmUuVHJhbnNmb3JtYXRpb25QYXJhbWV0ZXIS
KAoKbG9zc19wYXJhbRgqIAEoCzIULmNhZmZlLkxvc3NQYXJhbWV0ZXISJgoFbGF5ZXIYASABKAsyFy5jYWZmZS5WMExheWVy
UGFyYW1ldGVyItgECglMYXllclR5cGUSCAoETk9ORRAAEgoKBkFCU1ZBTBAjEgwKCEFDQ1VSQUNZEAESCgoGQVJHTUFYEB4S
CAoEQk5MTBACEgoKBkNPTkNBVBADEhQKEENPTlRSQVNUSVZFX0xPU1MQJRIPCgtDT05WT0xVVElPThAEEggKBERBVEEQBRIR
Cg1ERUNPTlZPTFVUSU9OECcSCwoHRFJPUE9VVBAGEg4KCkRVTU1ZX0RBVEEQIBISCg5FVUNMSURFQU5fTE9TUxAHEgsKB0VM
VFdJU0UQGRIHCgNFWFAQJhILCgdGTEFUVEVOEAgSDQoJSERGNV9EQVRBEAkSDwoLSERGNV9PVVRQVVQQChIOCgpISU5HRV9M
T1NTEBwSCgoGSU0yQ09MEAsSDgoKSU1BR0VfREFUQRAMEhEKDUlORk9HQUlOX0xPU1MQDRIRCg1JTk5FUl9QUk9EVUNUEA4S
BwoDTFJOEA8SDwoLTUVNT1JZX0RBVEEQHRIdChlNVUxUSU5PTUlBTF9MT0dJU1RJQ19MT1NTEBASBwoDTVZOECISCwoHUE9P
TElORxAREgkKBVBPV0VSEBoSCAoEUkVMVRASEgsKB1NJR01PSUQQExIeChpTSUdNT0lEX0NST1NTX0VOVFJPUFlfTE9TUxAb
EgsKB1NJTEVOQ0UQJBILCgdTT0ZUTUFYEBQSEAoMU09GVE1BWF9MT1NTEBUSCQoFU1BMSVQQFhIJCgVTTElDRRAhEggKBFRB
TkgQFxIPCgtXSU5ET1dfREFUQRAYEg0KCVRIUkVTSE9MRBAfIioKDERpbUNoZWNrTW9kZRIKCgZTVFJJQ1QQABIOCgpQRVJN
SVNTSVZFEAEi/QcKEFYwTGF5ZXJQYXJhbWV0ZXISDAoEbmFtZRgBIAEoCRIMCgR0eXBlGAIgASgJEhIKCm51bV9vdXRwdXQY
AyABKA0SFgoIYmlhc3Rlcm0YBCABKAg6BHRydWUSLQoNd2VpZ2h0X2ZpbGxlchgFIAEoCzIWLmNhZmZlLkZpbGxlclBhcmFt
ZXRlchIrCgtiaWFzX2ZpbGxlchgGIAEoCzIWLmNhZmZlLkZpbGxlclBhcmFtZXRlchIOCgNwYWQYByABKA06ATASEgoKa2Vy
bmVsc2l6ZRgIIAEoDRIQCgVncm91cBgJIAEoDToBMRIRCgZzdHJpZGUYCiABKA06ATESNQoEcG9vbBgLIAEoDjIiLmNhZmZl
LlYwTGF5ZXJQYXJhbWV0ZXIuUG9vbE1ldGhvZDoDTUFYEhoKDWRyb3BvdXRfcmF0aW8YDCABKAI6AzAuNRIVCgpsb2NhbF9z
aXplGA0gASgNOgE1EhAKBWFscGhhGA4gASgCOgExEhIKBGJldGEYDyABKAI6BDAuNzUSDAoBaxgWIAEoAjoBMRIOCgZzb3Vy
Y2UYECABKAkSEAoFc2NhbGUYESABKAI6ATESEAoIbWVhbmZpbGUYEiABKAkSEQoJYmF0Y2hzaXplGBMgASgNEhMKCGNyb3Bz
aXplGBQgASgNOgEwEhUKBm1pcnJvchgVIAEoCDoFZmFsc2USHwoFYmxvYnMYMiADKAsyEC5jYWZmZS5CbG9iUHJvdG8SEAoI
YmxvYnNfbHIYMyADKAISFAoMd2VpZ2h0X2RlY2F5GDQgAygCEhQKCXJhbmRfc2tpcBg1IAEoDToBMBIdChBkZXRfZmdfdGhy
ZXNob2xkGDYgASgCOgMwLjUSHQoQZGV0X2JnX3RocmVzaG9sZBg3IAEoAjoDMC41Eh0KD2RldF9mZ19mcmFjdGlvbhg4IAEo
AjoEMC4yNRIaCg9kZXRfY29udGV4dF9wYWQYOiABKA06ATASGwoNZGV0X2Nyb3BfbW9kZRg7IAEoCToEd2FycBISCgduZXdf
bnVtGDwgASgFOgEwEhcKDG5ld19jaGFubmVscxg9IAEoBToBMBIVCgpuZXdfaGVpZ2h0GD4gASgFOgEwEhQKCW5ld193aWR0
aBg/IAEoBToBMBIdCg5zaHVmZmxlX2ltYWdlcxhAIAEoCDoFZmFsc2USFQoKY29uY2F0X2RpbRhBIAEoDToBMRI2ChFoZGY1
X291dHB1dF9wYXJhbRjpByABKAsyGi5jYWZmZS5IREY1T3V0cHV0UGFyYW1ldGVyIi4KClBvb2xNZXRob2QSBwoDTUFYEAAS
BwoDQVZFEAESDgoKU1RPQ0hBU1RJQxACKhwKBVBoYXNlEgkKBVRSQUlOEAASCAoEVEVTVBAB
"""

#: By `Message` or `Message.field`.
COMMENTS = {
    'NetParameter': 'A net: a prototxt, or with blobs in its layers, a caffemodel.',
    'NetParameter.name': 'Shown in logs.',
    'NetParameter.input': 'Old way to name inputs; becomes an Input layer.',
    'NetParameter.input_shape': 'One shape for each `input`.',
    'NetParameter.input_dim': 'Four numbers for each `input`.',
    'NetParameter.force_backward': 'Compute every gradient, wanted by a loss or not.',
    'NetParameter.state': 'Decides which layers are kept.',
    'NetParameter.debug_info': 'Log the mean magnitude of each blob in each pass.',
    'NetParameter.layer': 'The layers, in the order they run.',
    'NetParameter.layers': 'Layers in the old syntaxes; upgraded on reading.',
    'NetState': "What a net is built for; layers' rules are tested against it.",
    'NetState.phase': 'TRAIN or TEST.',
    'NetState.level': 'Compared with `min_level` and `max_level`.',
    'NetState.stage': 'Free labels.',
    'NetStateRule': 'A condition on the NetState. Every part that is written must hold.',
    'NetStateRule.phase': 'The phase required.',
    'NetStateRule.min_level': 'Lowest level, inclusive.',
    'NetStateRule.max_level': 'Highest level, inclusive.',
    'NetStateRule.stage': 'Labels the state must all have.',
    'NetStateRule.not_stage': 'Labels the state must not have.',
    'SolverParameter': 'A training recipe.',
    'SolverParameter.net': 'File of a net used for both training and testing.',
    'SolverParameter.net_param': 'The same, written inline.',
    'SolverParameter.train_net': 'File of the train net.',
    'SolverParameter.test_net': 'Files of test nets.',
    'SolverParameter.train_net_param': 'The train net, written inline.',
    'SolverParameter.test_net_param': 'Test nets, written inline.',
    'SolverParameter.train_state': "Merged into the train net's state.",
    'SolverParameter.test_state': 'None, or one for each test net.',
    'SolverParameter.test_iter': 'Batches in one test, for each test net.',
    'SolverParameter.test_interval': 'Steps between tests; 0 for none.',
    'SolverParameter.test_compute_loss': "Also log each test's mean loss.",
    'SolverParameter.test_initialization': 'Test before the first step.',
    'SolverParameter.base_lr': 'The rate that the policy scales.',
    'SolverParameter.display': 'Steps between log lines; 0 for none.',
    'SolverParameter.average_loss': 'Steps over which the logged loss is smoothed.',
    'SolverParameter.max_iter': 'The step at which `solve` ends.',
    'SolverParameter.iter_size': 'Batches whose gradients make one step.',
    'SolverParameter.lr_policy': 'fixed, step, exp, inv, multistep, poly, sigmoid or cosine.',
    'SolverParameter.gamma': 'Factor of the step, exp, inv, multistep and sigmoid policies.',
    'SolverParameter.power': 'Exponent of the inv and poly policies.',
    'SolverParameter.momentum': "Also Adam's first decay and AdaDelta's decay.",
    'SolverParameter.weight_decay': 'Strength of the regulariser.',
    'SolverParameter.regularization_type': 'L2 or L1.',
    'SolverParameter.stepsize': 'Period of the step policy; midpoint of sigmoid.',
    'SolverParameter.stepvalue': 'Steps at which multistep lowers the rate.',
    'SolverParameter.clip_gradients': 'Largest L2 norm of all gradients together; negative for no limit.',
    'SolverParameter.snapshot': 'Steps between snapshots; 0 for none.',
    'SolverParameter.snapshot_prefix': "Start of the snapshots' paths, or a folder.",
    'SolverParameter.snapshot_diff': 'Store the diffs beside the weights.',
    'SolverParameter.snapshot_format': 'File format of snapshots.',
    'SolverParameter.solver_mode': 'Where `caffe train` runs, if written.',
    'SolverParameter.device_id': 'Which GPU.',
    'SolverParameter.random_seed': 'Makes a run repeatable; negative for a fresh seed.',
    'SolverParameter.type': 'SGD, Nesterov, AdaGrad, RMSProp, AdaDelta or Adam.',
    'SolverParameter.delta': 'Epsilon of the adaptive rules.',
    'SolverParameter.momentum2': "Adam's second decay.",
    'SolverParameter.rms_decay': "RMSProp's decay.",
    'SolverParameter.debug_info': 'Log the magnitudes of blobs on displayed steps.',
    'SolverParameter.snapshot_after_train': 'Snapshot when `solve` ends.',
    'SolverParameter.solver_type': 'Old form of `type`.',
    'SolverParameter.layer_wise_reduce': 'Accepted and ignored.',
    'SolverParameter.weights': 'Caffemodels to start from; each entry may be a comma-separated list.',
    'SolverParameter.warmup_iter': "Steps over which the rate rises linearly to the policy's.",
    'SolverParameter.warmup_start_factor': "Share of the policy's rate at step 0 of the warm-up.",
    'SolverParameter.min_lr': 'The rate at which the cosine policy ends.',
    'SolverState': 'A solverstate file.',
    'SolverState.iter': 'Steps taken.',
    'SolverState.learned_net': 'Path of the weights saved with it.',
    'SolverState.history': "The update rule's running values.",
    'SolverState.current_step': 'How often multistep has lowered the rate.',
    'SolverState.resume_state': 'Data positions and random streams, for an exact resume.',
    'BlobShape': 'The size of each axis, outermost first.',
    'BlobShape.dim': 'One for each axis.',
    'BlobProto': 'A stored array, in row-major order.',
    'BlobProto.shape': 'Its axes.',
    'BlobProto.data': 'Its values.',
    'BlobProto.diff': 'Its gradient, if that was saved.',
    'BlobProto.double_data': 'Read instead of `data` if present.',
    'BlobProto.double_diff': 'Read instead of `diff` if present.',
    'BlobProto.num': 'Old four-axis shape; wins over `shape`.',
    'BlobProtoVector': 'Several stored arrays.',
    'Datum': 'One record of a database.',
    'Datum.data': 'Bytes in channel, row, column order, or an image file.',
    'Datum.label': 'Class index.',
    'Datum.float_data': 'Used when `data` is empty.',
    'Datum.encoded': 'Whether `data` is an image file.',
    'LayerParameter': 'One layer.',
    'LayerParameter.name': 'Weights are matched to layers by this.',
    'LayerParameter.type': 'A registered layer type.',
    'LayerParameter.bottom': 'Blobs read.',
    'LayerParameter.top': 'Blobs written.',
    'LayerParameter.phase': "Overrides the net's phase for this layer.",
    'LayerParameter.loss_weight': "Each top's share in the loss.",
    'LayerParameter.param': "Settings of the layer's own blobs, by position.",
    'LayerParameter.blobs': "The layer's own blobs.",
    'LayerParameter.propagate_down': 'For each bottom, whether it gets a gradient.',
    'LayerParameter.include': 'Keep the layer only if one of these holds.',
    'LayerParameter.exclude': 'Drop the layer if one of these holds.',
    'ParamSpec': "How one of a layer's own blobs learns, and with whom it is shared.",
    'ParamSpec.name': 'Blobs of one name are shared.',
    'ParamSpec.share_mode': 'STRICT wants equal shapes, PERMISSIVE equal counts.',
    'ParamSpec.lr_mult': 'Scales the rate; 0 freezes the blob.',
    'ParamSpec.decay_mult': 'Scales the weight decay.',
    'FillerParameter': 'How a blob gets its first values.',
    'FillerParameter.type': 'constant, uniform, gaussian, positive_unitball, xavier, msra or bilinear.',
    'FillerParameter.value': 'For constant.',
    'FillerParameter.min': 'For uniform.',
    'FillerParameter.max': 'For uniform.',
    'FillerParameter.mean': 'For gaussian.',
    'FillerParameter.std': 'For gaussian.',
    'FillerParameter.sparse': 'For gaussian: expected non-zero weights per input; -1 for dense.',
    'FillerParameter.variance_norm': 'For xavier and msra: the fan that sets the variance.',
    'TransformationParameter': 'What data layers do to each item: (pixel - mean) * scale, cropped and mirrored.',
    'TransformationParameter.scale': 'Applied after the mean is subtracted.',
    'TransformationParameter.mirror': 'Flip half of the items left to right, at random.',
    'TransformationParameter.crop_size': 'Side of a square crop: random in TRAIN, central in TEST.',
    'TransformationParameter.mean_file': 'A BlobProto of the uncropped size.',
    'TransformationParameter.mean_value': 'One for all channels, or one for each.',
    'TransformationParameter.force_color': 'Decode images to three channels.',
    'TransformationParameter.force_gray': 'Decode images to one channel.',
    'LossParameter': 'Settings that loss layers share.',
    'LossParameter.ignore_label': 'Items with this label count for nothing.',
    'LossParameter.normalization': 'Divide by all labels, those not ignored, the batch size, or 1.',
    'LossParameter.normalize': 'Old form: true is VALID, false is BATCH_SIZE.',
    'LossParameter.class_weight': 'SoftmaxWithLoss: one weight for each class.',
    'InputParameter.shape': 'One for each top, or one for all.',
    'DataParameter.source': 'Path of the database.',
    'DataParameter.batch_size': 'Items in a batch.',
    'DataParameter.rand_skip': 'Accepted and ignored.',
    'DataParameter.backend': 'Kind of database.',
    'DataParameter.scale': 'Old syntax; see `transform_param`.',
    'DataParameter.mean_file': 'Old syntax; see `transform_param`.',
    'DataParameter.crop_size': 'Old syntax; see `transform_param`.',
    'DataParameter.mirror': 'Old syntax; see `transform_param`.',
    'DataParameter.force_encoded_color': 'Accepted and ignored.',
    'DataParameter.prefetch': 'Batches read ahead.',
    'DataParameter.shuffle': 'Read the records in a new random order every epoch.',
    'DummyDataParameter.data_filler': 'One for each top, or one for all; zeros without any.',
    'DummyDataParameter.shape': 'One for each top, or one for all.',
    'DummyDataParameter.num': 'Old form of `shape`.',
    'DummyDataParameter.channels': 'Old form of `shape`.',
    'DummyDataParameter.height': 'Old form of `shape`.',
    'DummyDataParameter.width': 'Old form of `shape`.',
    'HDF5DataParameter.source': 'A text file that lists HDF5 files.',
    'HDF5DataParameter.batch_size': 'Rows in a batch.',
    'HDF5DataParameter.shuffle': 'Mix the order of files, and of rows within a file.',
    'HDF5OutputParameter.file_name': 'The HDF5 file to write.',
    'ImageDataParameter.source': 'A text file with a path and a label on each line.',
    'ImageDataParameter.batch_size': 'Images in a batch.',
    'ImageDataParameter.rand_skip': 'Start at a random line below this.',
    'ImageDataParameter.shuffle': 'Take the lines in a new random order every epoch.',
    'ImageDataParameter.new_height': 'Resize to this height; 0 keeps the size.',
    'ImageDataParameter.new_width': 'Resize to this width; 0 keeps the size.',
    'ImageDataParameter.is_color': 'Three channels (BGR), or one.',
    'ImageDataParameter.scale': 'Old syntax; see `transform_param`.',
    'ImageDataParameter.mean_file': 'Old syntax; see `transform_param`.',
    'ImageDataParameter.crop_size': 'Old syntax; see `transform_param`.',
    'ImageDataParameter.mirror': 'Old syntax; see `transform_param`.',
    'ImageDataParameter.root_folder': 'Put in front of each listed path.',
    'MemoryDataParameter.batch_size': 'Items in a batch.',
    'MemoryDataParameter.channels': 'Of each item.',
    'MemoryDataParameter.height': 'Of each item.',
    'MemoryDataParameter.width': 'Of each item.',
    'WindowDataParameter.source': 'A text file of images and their windows.',
    'WindowDataParameter.scale': 'Applied after the mean is subtracted.',
    'WindowDataParameter.mean_file': 'Old syntax; see `transform_param`.',
    'WindowDataParameter.batch_size': 'Windows in a batch.',
    'WindowDataParameter.crop_size': 'Old syntax; see `transform_param`.',
    'WindowDataParameter.mirror': 'Old syntax; see `transform_param`.',
    'WindowDataParameter.fg_threshold': 'Windows with at least this overlap are foreground.',
    'WindowDataParameter.bg_threshold': 'Windows with less overlap than this are background.',
    'WindowDataParameter.fg_fraction': 'Share of foreground in a batch.',
    'WindowDataParameter.context_pad': 'Pixels of surroundings kept around the window.',
    'WindowDataParameter.crop_mode': 'warp, or square to widen the window to a square first.',
    'WindowDataParameter.cache_images': 'Keep the image files in memory.',
    'WindowDataParameter.root_folder': 'Put in front of each listed path.',
    'ConvolutionParameter': 'For Convolution, Deconvolution and Im2col. Repeated sizes are one for all spatial axes, or one for each.',
    'ConvolutionParameter.num_output': 'Channels of the top.',
    'ConvolutionParameter.bias_term': 'Add a learned bias.',
    'ConvolutionParameter.pad': 'Zeros added on both sides; 0 if absent.',
    'ConvolutionParameter.kernel_size': 'Size of the filter.',
    'ConvolutionParameter.stride': 'Distance between windows; 1 if absent.',
    'ConvolutionParameter.dilation': "Distance between a filter's taps; 1 if absent.",
    'ConvolutionParameter.pad_h': 'For one axis of a plane.',
    'ConvolutionParameter.pad_w': 'For one axis of a plane.',
    'ConvolutionParameter.kernel_h': 'For one axis of a plane.',
    'ConvolutionParameter.kernel_w': 'For one axis of a plane.',
    'ConvolutionParameter.stride_h': 'For one axis of a plane.',
    'ConvolutionParameter.stride_w': 'For one axis of a plane.',
    'ConvolutionParameter.group': 'Independent groups that the channels are split into.',
    'ConvolutionParameter.weight_filler': 'First values of the weights.',
    'ConvolutionParameter.bias_filler': 'First values of the bias.',
    'ConvolutionParameter.engine': 'Accepted and ignored.',
    'ConvolutionParameter.axis': 'The channel axis; those after it are spatial.',
    'ConvolutionParameter.force_nd_im2col': 'Accepted and ignored.',
    'PoolingParameter.pool': 'What is taken from each window.',
    'PoolingParameter.pad': 'Border added on both sides.',
    'PoolingParameter.pad_h': 'For one axis of a plane.',
    'PoolingParameter.pad_w': 'For one axis of a plane.',
    'PoolingParameter.kernel_size': 'Size of the window.',
    'PoolingParameter.kernel_h': 'For one axis of a plane.',
    'PoolingParameter.kernel_w': 'For one axis of a plane.',
    'PoolingParameter.stride': 'Distance between windows.',
    'PoolingParameter.stride_h': 'For one axis of a plane.',
    'PoolingParameter.stride_w': 'For one axis of a plane.',
    'PoolingParameter.engine': 'Accepted and ignored.',
    'PoolingParameter.global_pooling': 'One window over the whole plane.',
    'PoolingParameter.round_mode': 'How the number of windows is rounded.',
    'PoolingParameter.kernel_d': "The window's depth, for a bottom of five axes.",
    'PoolingParameter.stride_d': 'The stride in depth, for a bottom of five axes.',
    'PoolingParameter.pad_d': 'The border in depth, for a bottom of five axes.',
    'PoolingParameter.ceil_mode': "Forks' spelling of `round_mode`: false is FLOOR.",
    'SPPParameter.pyramid_height': 'Number of levels; level l has 2^l bins a side.',
    'SPPParameter.pool': 'What is taken from each bin.',
    'SPPParameter.engine': 'Accepted and ignored.',
    'CropParameter.axis': 'This axis and all later ones are cropped.',
    'CropParameter.offset': 'Where the crop starts: one for all cropped axes, or one for each.',
    'CropParameter.center': "Crop from the middle, as HED's fork does.",
    'InnerProductParameter.num_output': "Size of the top's last axis.",
    'InnerProductParameter.bias_term': 'Add a learned bias.',
    'InnerProductParameter.weight_filler': 'First values of the weights.',
    'InnerProductParameter.bias_filler': 'First values of the bias.',
    'InnerProductParameter.axis': 'This axis and all later ones are flattened into the input vector.',
    'InnerProductParameter.transpose': 'Store the weights as (inputs, outputs).',
    'EmbedParameter.num_output': 'Length of each vector.',
    'EmbedParameter.input_dim': 'Number of vectors; indices are below it.',
    'EmbedParameter.bias_term': 'Add a learned bias.',
    'EmbedParameter.weight_filler': 'First values of the weights.',
    'EmbedParameter.bias_filler': 'First values of the bias.',
    'RecurrentParameter': 'For RNN and LSTM.',
    'RecurrentParameter.num_output': 'Size of the hidden state.',
    'RecurrentParameter.weight_filler': 'First values of the weights.',
    'RecurrentParameter.bias_filler': 'First values of the bias.',
    'RecurrentParameter.debug_info': 'Accepted and ignored.',
    'RecurrentParameter.expose_hidden': 'Take the first state as bottoms and give the last as tops.',
    'ParameterParameter.shape': 'Of the learned blob.',
    'BatchNormParameter.use_global_stats': 'Use the stored statistics; if absent, true in TEST only.',
    'BatchNormParameter.moving_average_fraction': 'What the stored sums are multiplied by before each batch is added.',
    'BatchNormParameter.eps': 'Added to the variance.',
    'ScaleParameter.axis': 'First axis of the bottom that the multiplier covers.',
    'ScaleParameter.num_axes': 'Axes that a learned multiplier covers; -1 for all the rest.',
    'ScaleParameter.filler': 'First values of the multiplier; 1 if absent.',
    'ScaleParameter.bias_term': 'Add a learned bias.',
    'ScaleParameter.bias_filler': 'First values of the bias.',
    'BiasParameter.axis': 'First axis of the bottom that the bias covers.',
    'BiasParameter.num_axes': 'Axes that a learned bias covers; -1 for all the rest.',
    'BiasParameter.filler': 'First values of the bias.',
    'LRNParameter.local_size': 'Odd width of the neighbourhood.',
    'LRNParameter.alpha': 'Multiplies the mean square.',
    'LRNParameter.beta': 'The exponent.',
    'LRNParameter.norm_region': 'Neighbouring channels, or a square within the channel.',
    'LRNParameter.k': 'Added before the exponent; ACROSS_CHANNELS only.',
    'LRNParameter.engine': 'Accepted and ignored.',
    'MVNParameter.normalize_variance': 'Also divide by the standard deviation.',
    'MVNParameter.across_channels': 'One mean for each item, not for each channel.',
    'MVNParameter.eps': 'Added to the standard deviation.',
    'ReLUParameter.negative_slope': 'Multiplies negative inputs.',
    'ReLUParameter.engine': 'Accepted and ignored.',
    'PReLUParameter.filler': 'First values of the slopes; 0.25 if absent.',
    'PReLUParameter.channel_shared': 'One slope for all channels.',
    'ELUParameter.alpha': 'The top tends to -alpha.',
    'SigmoidParameter.engine': 'Accepted and ignored.',
    'TanHParameter.engine': 'Accepted and ignored.',
    'SwishParameter.beta': 'In x * sigmoid(beta * x).',
    'ClipParameter.min': 'Lower bound.',
    'ClipParameter.max': 'Upper bound.',
    'ThresholdParameter.threshold': 'Inputs above it give 1, others 0.',
    'PowerParameter.power': 'The exponent.',
    'PowerParameter.scale': 'Multiplies the input.',
    'PowerParameter.shift': 'Added after scaling.',
    'ExpParameter.base': '-1 stands for e.',
    'ExpParameter.scale': 'Multiplies the input.',
    'ExpParameter.shift': 'Added after scaling.',
    'LogParameter.base': '-1 stands for e.',
    'LogParameter.scale': 'Multiplies the input.',
    'LogParameter.shift': 'Added after scaling.',
    'DropoutParameter.dropout_ratio': 'Chance that a value is zeroed in TRAIN.',
    'EltwiseParameter.operation': 'How the bottoms are combined.',
    'EltwiseParameter.coeff': 'For SUM: one factor for each bottom.',
    'EltwiseParameter.stable_prod_grad': 'For PROD: multiply the other bottoms, rather than divide the top.',
    'ConcatParameter.axis': 'The axis along which bottoms are joined.',
    'ConcatParameter.concat_dim': 'Old form of `axis`.',
    'SliceParameter.axis': 'The axis that is cut.',
    'SliceParameter.slice_point': 'Rising positions of the cuts; equal parts without any.',
    'SliceParameter.slice_dim': 'Old form of `axis`.',
    'FlattenParameter.axis': 'First of the axes that are merged.',
    'FlattenParameter.end_axis': 'Last of them, inclusive.',
    'ReshapeParameter.shape': "New sizes: 0 keeps the bottom's, and one -1 takes what is left.",
    'ReshapeParameter.axis': 'First axis replaced.',
    'ReshapeParameter.num_axes': 'Axes replaced; -1 for all the rest.',
    'TileParameter.axis': 'The axis that is repeated whole.',
    'TileParameter.tiles': 'Number of copies.',
    'ReductionParameter.operation': 'Sum, sum of magnitudes, sum of squares, or mean.',
    'ReductionParameter.axis': 'This axis and all later ones are reduced.',
    'ReductionParameter.coeff': 'Multiplies the result.',
    'ArgMaxParameter.out_max_val': 'Give the values too, or with `axis`, instead.',
    'ArgMaxParameter.top_k': 'How many of the largest to give.',
    'ArgMaxParameter.axis': 'The axis searched; if absent, each whole item.',
    'SoftmaxParameter.engine': 'Accepted and ignored.',
    'SoftmaxParameter.axis': 'The class axis.',
    'AccuracyParameter.top_k': 'A hit is a label among this many highest scores.',
    'AccuracyParameter.axis': 'The class axis.',
    'AccuracyParameter.ignore_label': 'Items with this label are not counted.',
    'ContrastiveLossParameter.margin': 'Distance beyond which an unlike pair costs nothing.',
    'ContrastiveLossParameter.legacy_version': 'Charge margin - d^2 instead of (margin - d)^2.',
    'HingeLossParameter.norm': 'L2 squares each margin.',
    'InfogainLossParameter.source': 'A BlobProto file with the matrix, if it is not the third bottom.',
    'InfogainLossParameter.axis': 'The class axis.',
    'PythonParameter.module': 'The module to import.',
    'PythonParameter.layer': 'The class in it.',
    'PythonParameter.param_str': 'Handed to the layer as `self.param_str`.',
    'PythonParameter.share_in_parallel': 'Accepted and ignored.',
    'V1LayerParameter': 'A layer of 2014: `layers { type: CONVOLUTION ... }`.',
    'V0LayerParameter': 'A layer of 2013: `layers { layer { type: "conv" ... } }`.',
}
