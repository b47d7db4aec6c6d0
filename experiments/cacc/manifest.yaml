# Table 1 of the CACC paper (github.com/drongzzz0/CACC-nips), for `bestofn compare`.
#
# `spp` is a stronger proposer. Every figure here is the authors': `paper` is what they published,
# and the two references are their own later runs. `artifact` means that they reproduced a row from
# their stored files, and `partial` that some of those are lost.
selector: best:verifier
rows:
  - row_id: gsm8k/base
    paper: {oracle: 0.4882, v_given_o: 0.5885, final: 0.2873}
    release_status: artifact
  - row_id: gsm8k/spp
    paper: {oracle: 0.6471, v_given_o: 0.5714, final: 0.3698}
    release_reference: {oracle: 0.8514, v_given_o: 0.4604, final: 0.3920}
  - row_id: gsm8k/cacc
    paper: {oracle: 0.6391, v_given_o: 0.5682, final: 0.3632}
    release_status: artifact
  - row_id: gsm8k/cacc_spp
    paper: {oracle: 0.6962, v_given_o: 0.6017, final: 0.4189}
    release_reference: {oracle: 0.6876, v_given_o: 0.6130, final: 0.4215}
  - row_id: compmath/base
    paper: {oracle: 0.3210, v_given_o: 0.4732, final: 0.1519}
    release_status: artifact
  - row_id: compmath/spp
    paper: {oracle: 0.4616, v_given_o: 0.6014, final: 0.2776}
    release_reference: {oracle: 0.5505, v_given_o: 0.4458, final: 0.2454}
  - row_id: compmath/cacc
    paper: {oracle: 0.4436, v_given_o: 0.5814, final: 0.2579}
    release_status: artifact
  - row_id: compmath/cacc_spp
    paper: {oracle: 0.5024, v_given_o: 0.6173, final: 0.3101}
    release_reference: {oracle: 0.4636, v_given_o: 0.5421, final: 0.2513}
    fallback_reference: {oracle: 0.5320, v_given_o: 0.5499, final: 0.2926}
  - row_id: mmlu_pro/base
    paper: {oracle: 0.4072, v_given_o: 0.5800, final: 0.2362}
    release_status: partial
  - row_id: mmlu_pro/spp
    paper: {oracle: 0.4921, v_given_o: 0.5411, final: 0.2663}
    release_reference: {oracle: 0.5962, v_given_o: 0.5530, final: 0.3297}
    fallback_reference: {oracle: 0.6320, v_given_o: 0.4285, final: 0.2708}
  - row_id: mmlu_pro/cacc
    paper: {oracle: 0.4767, v_given_o: 0.4777, final: 0.2277}
    release_status: artifact
  - row_id: mmlu_pro/cacc_spp
    paper: {oracle: 0.5527, v_given_o: 0.5312, final: 0.2936}
    release_status: artifact
  - row_id: gpqa/base
    paper: {oracle: 0.1919, v_given_o: 0.2897, final: 0.0556}
    release_status: artifact
  - row_id: gpqa/spp
    paper: {oracle: 0.4724, v_given_o: 0.4197, final: 0.1983}
    release_reference: {oracle: 0.3939, v_given_o: 0.5000, final: 0.1970}
  - row_id: gpqa/cacc
    paper: {oracle: 0.4545, v_given_o: 0.4222, final: 0.1919}
    release_status: artifact
  - row_id: gpqa/cacc_spp
    paper: {oracle: 0.4899, v_given_o: 0.5258, final: 0.2576}
    release_status: artifact
