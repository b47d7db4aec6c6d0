keywords: [sport, team, player, league, score, football, soccer, basketball, baseball, tennis, hockey, cricket, tournament, athlete, standing, fixture]
fallback:
  result:
    team: &team = arg(["team", "team_name", "home_team", "team1"], "Harbor City Comets")
    wins: = whole(4, 20)
    losses: = whole(2, 14)
tools:
  get_game_score:
    aliases: [get_sports_scores, get_match_result, get_live_score]
    let:
      tall: = arg(["sport", "league"], "soccer") | lower in ["basketball", "nba", "wnba"]
    result:
      home_team: *team
      away_team: = arg(["away_team", "team2", "opponent"], "Northgate Foxes")
      home_score: = whole(44, 60) * 2 if tall else whole(0, 4)
      away_score: = whole(44, 60) * 2 + 1 if tall else whole(0, 4)
      status: final
  get_team_stats:
    aliases: [get_team_statistics, get_team_record]
    let: {wins: '= whole(5, 22)', losses: '= whole(3, 16)'}
    result: {team: *team, played: = wins + losses, wins: = wins, losses: = losses, win_percent: = (wins / (wins + losses) * 100) | round(1)}
  get_team_info:
    result:
      team: *team
      founded: = whole(1885, 1995)
      championships: = whole(0, 12)
      stadium_capacity: = whole(18, 70) * 1000
  get_player_stats:
    aliases: [get_player_statistics]
    let: {games: '= whole(12, 38)', points: '= whole(5, 28)'}
    result:
      player: = arg(["player", "player_name", "name"], "Player 10")
      games: = games
      points: = points
      points_per_game: = (points / games) | round(2)
      assists: = whole(1, 15)
  get_league_standings:
    aliases: [get_standings, get_league_table]
    let:
      teams: &teams = ["Northgate Foxes", "Redcliff Rovers", "Ashvale United", "Stonebridge Owls", "Westmere Athletic"]
      best: = whole(17, 22)
    result:
      league: = arg(["league", "league_name"], "Coastal League")
      standings:
        $repeat: 5
        $item: {rank: = index + 1, team: '= teams[index]', wins: = best - index * 2, losses: = 26 - best + index * 2}
  get_team_schedule:
    aliases: [get_upcoming_matches, get_fixtures]
    let: {teams: *teams}
    result:
      team: *team
      games:
        $repeat: = number(["limit", "count"], 3)
        $item: {date: = day(3 + index * 7), opponent: '= teams[index % 5]', venue: '= "away" if index % 2 else "home"'}
  get_player_ranking:
    let: {rank: '= whole(1, 80)'}
    result:
      player: = arg(["player", "player_name", "name"], "Player 10")
      rank: = rank
      ranking_points: = 30000 // (rank + 2)
  get_match_odds:
    aliases: [get_betting_odds]
    let: {home: '= real(0.25, 0.55, 2)'}
    result:
      home_team: *team
      decimal_odds: {home: = (0.95 / home) | round(2), draw: 3.8, away: = (0.95 / (0.75 - home)) | round(2)}
